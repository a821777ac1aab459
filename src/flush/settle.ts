import type { LogLine } from "../log.ts";
import { DAY, HOUR } from "../time.ts";
import type { Claim } from "./claim.ts";
import type { Entry, PendingEntry, Sent } from "./entry.ts";
import type { Ledger } from "./ledger.ts";
import { backOffMs, type Due, LOOP_STREAK, streakAfter } from "./policy.ts";
import type { Dispatch, Round } from "./round.ts";

const RECENT_KEPT = 50;

export const loopAdvice = (login: string, count: number): string =>
  `Nothing but ${login} caused the last ${count} refreshes, which looks like a loop, so its events are slowed down. ` +
  `To stop it, add ${login} to IGNORED_SENDERS.`;

/**
 * Writes a round's results into the ledger, in place, and gives up the lease. The lease has kept the entries as the
 * claim saw them. Returns the lines to log once that is committed.
 */
export function settle(ledger: Ledger, claim: Claim, round: Round, tickAt: number): LogLine[] {
  const lines: LogLine[] = [];
  const { actions, settings } = round.tools;
  const entriesOf = (dues: Due[]): PendingEntry[] =>
    dues.flatMap(({ key }) => ledger.pending.get(key) ?? []);

  ledger.lease = undefined;
  ledger.budget.used -= claim.allowance - round.dispatches.length;
  ledger.rateLimit = round.rateLimit && {
    untilAt: round.rateLimit.untilAt,
    error: round.rateLimit.reason,
  };
  ledger.appSlug =
    settings.credentials.kind === "app" ? (actions.appSlug() ?? ledger.appSlug) : undefined;

  for (const { wait, lastEventAt } of entriesOf(round.held)) {
    wait.hold = { sinceAt: wait.hold?.sinceAt ?? tickAt, through: lastEventAt };
    wait.blockedAt = undefined;
  }
  for (const { wait } of entriesOf(round.blocked)) wait.blockedAt = tickAt;
  for (const { key, entry } of round.echoes) close(ledger, key, entry, entry);

  for (const dispatch of round.dispatches) {
    const { outcome, covers } = dispatch;
    if (outcome.kind === "started")
      recordSent(ledger, dispatch, { at: dispatch.at, run: outcome.run }, round, lines);
    if (outcome.kind !== "refused" && outcome.kind !== "unknown") continue;
    for (const { wait } of entriesOf(covers)) {
      const attempts = (wait.failure?.attempts ?? 0) + 1;
      const sinceAt = wait.failure?.sinceAt ?? tickAt;
      wait.failure = {
        sinceAt,
        attempts,
        retryAt: tickAt + backOffMs(attempts),
        outcome: outcome.kind,
        error: outcome.reason,
      };
      wait.flushedAt = undefined;
      wait.blockedAt = undefined;
    }
  }
  ledger.recent.splice(RECENT_KEPT);
  return lines;
}

function recordSent(
  ledger: Ledger,
  { target, covers }: Dispatch,
  sent: Sent,
  round: Round,
  lines: LogLine[],
): void {
  const { batch, dryRun } = round.tools.settings;
  if (batch) ledger.batches.set(target.repo, sent);
  const hour = hourOf(ledger, sent.at);
  hour.dispatches += 1;
  for (const { key, entry, why } of covers) {
    const streak = streakAfter(entry);
    if (streak && streak.count >= LOOP_STREAK) {
      lines.push({
        type: "loop",
        key,
        sender: streak.login,
        reason: loopAdvice(streak.login, streak.count),
      });
    }
    close(ledger, key, entry, { lastSent: sent, streak });
    const waitedMs = Math.max(0, sent.at - entry.wait.firstEventAt);
    ledger.recent.unshift({ at: sent.at, run: sent.run, key, why, waitedMs, dryRun });
    hour.refreshes += 1;
    hour.waitedMs += waitedMs;
  }
}

function close(
  ledger: Ledger,
  key: string,
  covered: PendingEntry,
  last: Pick<Entry, "lastSent" | "streak">,
): void {
  const { repository, number, failedSha, event, deliveryId, lastEventAt } = covered;
  const { lastSent, streak } = last;
  ledger.pending.delete(key);
  ledger.settled.set(key, {
    repository,
    number,
    failedSha,
    event,
    deliveryId,
    lastEventAt,
    lastDispatchAt: lastEventAt,
    lastSent,
    streak,
  });
}

function hourOf(ledger: Ledger, at: number): Ledger["hours"][number] {
  const startAt = at - (at % HOUR);
  const known = ledger.hours.findLast((hour) => hour.at === startAt);
  if (known) return known;
  const hour = { at: startAt, dispatches: 0, refreshes: 0, waitedMs: 0 };
  ledger.hours = [...ledger.hours.filter((each) => each.at > at - DAY), hour];
  return hour;
}
