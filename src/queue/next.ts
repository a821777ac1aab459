import type { DispatchSettings } from "../config/dispatch.ts";
import { type Key, repoOf, subjectOf } from "../keys.ts";
import { DAY, MINUTE, nextMinute } from "../time.ts";
import { failureOf, isOpen, probeAt } from "./breakers.ts";
import { accountFor, blockOn, mayUse } from "./budget.ts";
import type { Delay, DropReason, PendingEntry } from "./entry.ts";
import { dispatchesLeft, type Gates } from "./gates.ts";
import type { Ledger } from "./ledger.ts";
import { slowedUntil } from "./loops.ts";
import { isOld } from "./order.ts";
import { hasNewCommit, runAhead } from "./runs.ts";
import { commitOf, workflowRepoOf } from "./target.ts";
import { HOLD_MS, RUNNER_WAIT_MS } from "./timing.ts";

/** Work that GitHub refuses, or a draft's, is given up after this long with no new event. */
export const ABANDONED_AFTER_MS = 30 * DAY;

/** The waits that an entry goes through in the usual course. The last to end is why it is due. */
export type Why = "quiet" | "max-wait" | "loop" | "flush" | Exclude<Delay["reason"], "runner">;

export type Reason =
  | Exclude<Why, "flush">
  | "resume"
  | "settings"
  | "draft"
  | "rate-limit"
  | "breaker"
  | "runner"
  | "look-up"
  | "tick";

export type Step =
  /** With no time, the wait ends when somebody does something. */
  | { do: "wait"; reason: Reason; untilAt?: number }
  | { do: "drop"; reason: DropReason }
  | { do: "read-pull"; number: number }
  | { do: "read-run"; run: string }
  | { do: "read-checks"; sha: string }
  | { do: "dispatch"; why: Why };

interface Case {
  key: Key;
  entry: PendingEntry;
  ledger: Ledger;
  settings: DispatchSettings;
  now: number;
}

const wait = (reason: Reason, untilAt?: number): Step => ({ do: "wait", reason, untilAt });
const drop = (reason: DropReason): Step => ({ do: "drop", reason });

/**
 * What happens next to a pending entry, and why. This is the only place that decides: the tick
 * acts on it, and the status, `why`, health and the simulator show it.
 */
export function next(key: Key, entry: PendingEntry, gates: Gates, now: number): Step {
  const { ledger, settings, allowed } = gates;
  if (allowed && !allowed(repoOf(key))) return drop("not-allowed");
  if (gates.pauseOver(key)) return wait("resume");
  if (!settings) return wait("settings");

  const it: Case = { key, entry, ledger, settings, now };
  const { why, dueAt } = dueTime(it);
  return (
    draftStep(it) ??
    abandonedStep(it) ??
    (why !== "flush" && dueAt > now ? wait(why, dueAt) : undefined) ??
    pointlessStep(it) ??
    blockedStep(it) ??
    pullStep(it) ??
    runStep(it) ??
    checksStep(it) ??
    (dispatchesLeft(ledger, settings, now) > 0
      ? { do: "dispatch", why }
      : wait("tick", nextMinute(now)))
  );
}

const mayHold = ({ entry, settings }: Case): boolean =>
  settings.waitForChecks && entry.wait.urgentAt <= entry.lastDispatchAt;

function dueTime(it: Case): { why: Why; dueAt: number } {
  const { key, entry, ledger, settings } = it;
  const { firstEventAt, maxWaitFromAt, forcedAt, delay } = entry.wait;
  if (forcedAt !== undefined) return { why: "flush", dueAt: forcedAt };

  const quietAt = entry.lastEventAt + settings.quietMs;
  // Without the cap, a pull request that never goes quiet would never be refreshed.
  const capAt = Math.max(maxWaitFromAt + settings.maxWaitMs, firstEventAt + settings.quietMs);
  let due: { why: Why; dueAt: number } =
    quietAt <= capAt ? { why: "quiet", dueAt: quietAt } : { why: "max-wait", dueAt: capAt };
  // Events in one millisecond push `lastEventAt` ahead of the clock, which must not put them off.
  if (settings.quietMs === 0) due.dueAt = Math.min(due.dueAt, it.now);

  const slowedAt = slowedUntil(ledger, key, entry.wait);
  if (slowedAt > due.dueAt) due = { why: "loop", dueAt: slowedAt };
  if (!delay || delay.reason === "runner" || (delay.reason === "hold" && !mayHold(it))) return due;
  return delay.untilAt > due.dueAt ? { why: delay.reason, dueAt: delay.untilAt } : due;
}

const isAbandoned = ({ entry, now }: Case): boolean => now - entry.lastEventAt > ABANDONED_AFTER_MS;

function draftStep(it: Case): Step | undefined {
  const head = it.settings.ignoreDrafts ? it.ledger.heads.get(it.key) : undefined;
  if (!head?.draft || it.entry.wait.forcedAt !== undefined) return undefined;
  if (head.closed) return drop("closed-draft");
  return isAbandoned(it) ? drop("expired") : wait("draft");
}

function abandonedStep(it: Case): Step | undefined {
  const isRefused = (): boolean => failureOf(it.ledger, it.key, it.entry)?.outcome === "refused";
  return isAbandoned(it) && isRefused() ? drop("expired") : undefined;
}

/** Asked once the entry is due, because a pull request may claim a commit until then. */
function pointlessStep({ key, entry, ledger, settings }: Case): Step | undefined {
  if (settings.skipsBareCommits && subjectOf(key).kind === "commit") return drop("bare-commit");
  const { wait, sent } = entry;
  const isOwnSuite = wait.cause === "maybe-own-run" && sent?.ranOnHead;
  return isOwnSuite && sent.sha === commitOf(ledger, key, entry) ? drop("own-run") : undefined;
}

function blockedStep({ key, entry, ledger, settings, now }: Case): Step | undefined {
  const repo = workflowRepoOf(key, settings);
  const account = accountFor(ledger, settings.credentials, repo);
  const blocked = blockOn(ledger, account, now);
  if (blocked) return wait("rate-limit", blocked.untilAt);
  const at = probeAt(ledger, key, entry, { repo, account }, now);
  return at > now ? wait("breaker", at) : undefined;
}

const mayLookUp = ({ ledger, settings, now }: Case, repo: string): boolean =>
  mayUse(ledger, accountFor(ledger, settings.credentials, repo), "look-up", now);

/** Forced entries, retries and probes skip the look-ups that could only make them wait. */
const isPressing = ({ key, entry: { wait }, ledger }: Case): boolean =>
  wait.forcedAt !== undefined || wait.failure !== undefined || isOpen(ledger, key);

function pullStep(it: Case): Step | undefined {
  const { key, ledger, settings, now } = it;
  if (!settings.needsSha && !settings.ignoreDrafts) return undefined;
  const subject = subjectOf(key);
  if (subject.kind !== "pull") return undefined;
  const lacksSha = settings.needsSha && !ledger.heads.isCertain(key);
  const mayBeDraft = settings.ignoreDrafts && ledger.heads.get(key)?.draft === undefined;
  if (!lacksSha && (!mayBeDraft || it.entry.wait.draftUnknown || isPressing(it))) return undefined;
  const blocked = blockOn(ledger, accountFor(ledger, settings.credentials, repoOf(key)), now);
  if (blocked) return wait("rate-limit", blocked.untilAt);
  if (dispatchesLeft(ledger, settings, now) === 0) return wait("tick", nextMinute(now));
  // The dispatch cannot do without this look-up, so only a backlog waits for spare requests.
  const mustWait = isOld(it.entry, now) && !isPressing(it) && !mayLookUp(it, repoOf(key));
  if (mustWait) return wait("look-up", nextMinute(now));
  return { do: "read-pull", number: subject.number };
}

/** A run that has not started will read fresh state, so what came since can wait for it. */
function runStep(it: Case): Step | undefined {
  const { key, entry, ledger, settings, now } = it;
  const { witnessed, delay } = entry.wait;
  const workflowRepo = workflowRepoOf(key, settings);
  const ask = (run: string): Step =>
    mayLookUp(it, workflowRepo) ? { do: "read-run", run } : wait("look-up", nextMinute(now));

  const own = entry.sent?.run;
  const ownHasStarted = own !== undefined && (ledger.runs.get(own)?.started ?? true);
  const mayBeCovered = witnessed?.at(-1)?.[1] === entry.lastEventAt;
  if (mayBeCovered && ownHasStarted && !isPressing(it)) return ask(own);

  const ahead = runAhead(ledger, key, entry, settings);
  if (!ahead || now - ahead.at >= RUNNER_WAIT_MS) return undefined;
  const isKnownToWait = delay?.reason === "runner";
  // Nothing overtakes a batch: in a concurrency group, that would cancel other refreshes.
  if (!settings.batch) {
    if (isPressing(it)) return undefined;
    if (hasNewCommit(ledger, key, entry) && now - ahead.at < MINUTE) return undefined;
    const hasSeemedToWait = isKnownToWait || ahead.readAt > ahead.at;
    if (!hasSeemedToWait && !mayLookUp(it, workflowRepo)) return undefined;
  }
  const askAt = isKnownToWait ? Math.min(delay.untilAt, ahead.at + RUNNER_WAIT_MS) : 0;
  return askAt > now ? wait("runner", askAt) : ask(ahead.key);
}

function checksStep(it: Case): Step | undefined {
  const { key, entry, ledger, settings, now } = it;
  const { ci, delay, firstEventAt } = entry.wait;
  const sha = ci && mayHold(it) && !isPressing(it) ? commitOf(ledger, key, entry) : undefined;
  const heldSinceAt = delay?.reason === "hold" ? delay.sinceAt : undefined;
  if (!sha || now >= (heldSinceAt ?? now) + HOLD_MS) return undefined;
  if (mayLookUp(it, repoOf(key))) return { do: "read-checks", sha };
  // Checks that cannot be read hold nothing back. Those that must only wait their turn do.
  const isUnreadable = blockOn(ledger, accountFor(ledger, settings.credentials, repoOf(key)), now);
  const hasWaitedEnough = now >= (heldSinceAt ?? firstEventAt) + HOLD_MS;
  return isUnreadable || hasWaitedEnough ? undefined : wait("look-up", nextMinute(now));
}

/** A person has set it aside, so whatever failed before is no trouble of the site's. */
export const isSetAside = (step: Step): boolean =>
  step.do === "wait" && (step.reason === "resume" || step.reason === "draft");
