import type { Accepted } from "../github/actions.ts";
import { type Key, repoOf } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { countRefusal, isOpen, isProbe } from "./breakers.ts";
import type { Failure, PendingEntry } from "./entry.ts";
import { change, type Ledger } from "./ledger.ts";
import { countRun, loopAdvice, senderOf } from "./loops.ts";
import type { Why } from "./next.ts";
import { runKey, webUrlOf } from "./runs.ts";
import { commitOf } from "./target.ts";
import { hourOf } from "./totals.ts";

export const RECENT_KEPT = 50;

export interface Member {
  key: Key;
  entry: PendingEntry;
  why: Why;
}

/** One dispatch, for one entry or for a batch of them. */
export interface Attempt<M = Member> {
  workflowRepo: string;
  members: M[];
  at: number;
}

/** Returns a line for each loop that is slowed. With no `accepted`, it was a dry run. */
export function recordAccepted(
  ledger: Ledger,
  { workflowRepo, members, at }: Attempt,
  accepted: Accepted | undefined,
  isBatch: boolean,
): LogLine[] {
  const run = accepted?.id === undefined ? undefined : runKey(workflowRepo, accepted.id);
  if (run) {
    const keys = members.map(({ key }) => key);
    const createdAt = accepted?.githubAt ?? at;
    ledger.runs.set(run, { at, createdAt, keys, started: false, readAt: at });
    ledger.webUrl = webUrlOf(accepted?.url) ?? ledger.webUrl;
    if (isBatch) ledger.batches.set(workflowRepo, run);
  }
  const dryRun = accepted === undefined;
  const hour = hourOf(ledger, at);
  hour.dispatches += 1;
  if (dryRun) hour.dryRuns += 1;

  const lines: LogLine[] = [];
  for (const { key, entry, why } of members) {
    const sha = run && commitOf(ledger, key, entry);
    change(ledger, key, {
      type: "dispatched",
      sent: { at, run, sha, dryRun: dryRun || undefined },
    });
    ledger.breakers.delete(repoOf(key));
    const loop = countRun(ledger, key, entry.wait, at);
    if (loop) lines.push({ type: "loop", key, sender: senderOf(loop), reason: loopAdvice(loop) });
    const waitedMs = Math.max(0, at - entry.wait.firstEventAt);
    ledger.recent.unshift({ key, at, why, waitedMs, dryRun, run });
    hour.refreshes += 1;
    hour.waitedMs += waitedMs;
  }
  ledger.recent.splice(RECENT_KEPT);
  return lines;
}

export function recordFailure(
  ledger: Ledger,
  { workflowRepo, members, at }: Attempt<Omit<Member, "why">>,
  failure: Pick<Failure, "outcome" | "status" | "error">,
): void {
  const wasProbe = members.some(({ key }) => isProbe(ledger, key));
  const { probes } = ledger.minute;
  if (wasProbe) probes.set(workflowRepo, (probes.get(workflowRepo) ?? 0) + 1);
  for (const { key } of members) change(ledger, key, { type: "failed", at, failure });
  if (failure.outcome !== "refused") return;

  const repos = new Set(members.map(({ key }) => repoOf(key)));
  for (const repo of repos) countRefusal(ledger, repo, failure, at);
  // A flush earns a repository with an open breaker one attempt, and not one for each entry.
  if (members.every(({ entry }) => entry.wait.forcedAt === undefined)) return;
  for (const key of ledger.entries.pending.keys()) {
    if (repos.has(repoOf(key)) && isOpen(ledger, key)) change(ledger, key, { type: "unforced" });
  }
}
