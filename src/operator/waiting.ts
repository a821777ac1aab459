import { EVERYTHING, type Key, repoOf, scopeName } from "../keys.ts";
import { failureOf } from "../queue/breakers.ts";
import { accountFor, blockOn } from "../queue/budget.ts";
import { DROP_REASONS } from "../queue/drop.ts";
import type { PendingEntry } from "../queue/entry.ts";
import type { Gates } from "../queue/gates.ts";
import { loopAdvice, loopBehind } from "../queue/loops.ts";
import { isSetAside, next, type Reason, type Step } from "../queue/next.ts";
import { workflowRepoOf } from "../queue/target.ts";
import { duration, isoTime } from "../time.ts";
import { fixForFailure } from "./fixes.ts";

/** Pending goes out by itself, held waits for something else, and failing has met an error. */
export type State = "pending" | "held" | "failing";

/** What `next` says of a pending entry. */
export interface Waiting {
  key: Key;
  entry: PendingEntry;
  step: Step;
  waitsFor: Reason;
  state: State;
}

/** A waiting pull request as the API shows it. */
export interface WaitingRow extends Pick<Waiting, "key" | "state" | "waitsFor"> {
  reason: string;
  /** When a tick next does something about it. Null when only a person can end the wait. */
  dueAt: string | null;
  waitingSince: string;
  attempts: number;
  error: string | null;
  fix: string | null;
}

const GOES_BY_ITSELF: readonly Reason[] = ["quiet", "max-wait", "tick"];

/** Oldest first. */
export const allWaiting = (gates: Gates, now: number): Waiting[] =>
  [...gates.ledger.entries.pending]
    .sort(([, a], [, b]) => a.wait.firstEventAt - b.wait.firstEventAt)
    .map(([key, entry]) => waitingOf(key, entry, gates, now));

export function waitingOf(key: Key, entry: PendingEntry, gates: Gates, now: number): Waiting {
  const step = next(key, entry, gates, now);
  const waitsFor = step.do === "wait" ? step.reason : "tick";
  const isFailing = !isSetAside(step) && failureOf(gates.ledger, key, entry) !== undefined;
  const state = isFailing ? "failing" : GOES_BY_ITSELF.includes(waitsFor) ? "pending" : "held";
  return { key, entry, step, waitsFor, state };
}

export function rowOf(waiting: Waiting, gates: Gates, now: number): WaitingRow {
  const { key, entry, step, state, waitsFor } = waiting;
  const failure = failureOf(gates.ledger, key, entry);
  const isUnsure = failure?.outcome === "unknown";
  const doubt = isUnsure ? " The last attempt's outcome is unknown: a run may have started." : "";
  const dueAt = step.do === "wait" ? step.untilAt : (entry.wait.dueSinceAt ?? now);
  const limit = waitsFor === "rate-limit" ? rateLimitOn(key, gates, now) : undefined;
  return {
    key,
    state,
    waitsFor,
    reason: sentenceFor(waiting, gates) + doubt,
    dueAt: dueAt === undefined ? null : isoTime(dueAt),
    waitingSince: isoTime(entry.wait.firstEventAt),
    attempts: failure?.attempts ?? 0,
    error: limit ?? failure?.error ?? null,
    fix: (failure && fixForFailure(key, failure, gates)) ?? null,
  };
}

function rateLimitOn(key: Key, { ledger, settings }: Gates, now: number): string | undefined {
  const repos = settings ? [workflowRepoOf(key, settings), repoOf(key)] : [];
  return repos
    .map((repo) => blockOn(ledger, accountFor(ledger, settings?.credentials, repo), now)?.error)
    .find(Boolean);
}

export const resumeCommand = (scope: string): string =>
  scope === EVERYTHING ? "`debouncer resume`" : `\`debouncer resume ${scope}\``;

function sentenceFor({ key, entry, step, waitsFor }: Waiting, gates: Gates): string {
  if (step.do === "drop") return `The next tick drops it: ${DROP_REASONS[step.reason]}.`;
  if (step.do === "read-run") return "Due. The next tick asks whether its last run covers it.";
  if (step.do === "read-checks") return "Due. The next tick asks whether its checks have ended.";
  switch (waitsFor) {
    case "quiet":
      return `Waiting for ${duration(gates.settings?.quietMs ?? 0)} of quiet.`;
    case "max-wait":
      return "Events keep coming, so it goes at the maximum wait.";
    case "tick":
      return "Due. It goes with the next tick that has room.";
    case "hold":
      return "Checks are still running. The next suite to finish wakes it.";
    case "runner":
      return "The previous run has not started yet, and will read fresh state when it does.";
    case "look-up":
      return "It needs a look-up, which waits so that GitHub's hourly requests last.";
    case "loop": {
      const loop = loopBehind(gates.ledger, key, entry.wait);
      return loop ? loopAdvice(loop) : "";
    }
    case "retry":
      return "The dispatch failed, and will be tried again.";
    case "breaker":
      return `GitHub refuses the dispatches for ${repoOf(key)}, so they are tried one at a time.`;
    case "cancelled":
      return "Its run was cancelled, and will be sent again.";
    case "draft":
      return "It is a draft, and IGNORE_DRAFTS holds it until it is ready.";
    case "rate-limit":
      return "GitHub's rate limit holds it back.";
    case "settings":
      return "A setting is wrong. Mend it and redeploy.";
    case "resume": {
      const scope = gates.pauseOver(key) ?? key;
      return `Paused until an operator resumes ${scopeName(scope)}: ${resumeCommand(scope)}.`;
    }
  }
}
