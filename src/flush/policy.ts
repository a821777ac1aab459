import type { Policy } from "../config/dispatch.ts";
import { EVERYTHING, repoOf } from "../keys.ts";
import { HOUR, MINUTE, SECOND } from "../time.ts";
import type { Entry, PendingEntry, Sent } from "./entry.ts";
import type { Ledger } from "./ledger.ts";

const HOLD_MS = 30 * MINUTE;
export const RUNNER_WAIT_MS = HOUR;
/** Ticks are never exactly a minute apart. A wait counted in ticks ends this much early, so that it slips by none. */
export const TICK_JITTER_MS = 5 * SECOND;
/** This many refreshes in a row for nothing but a bot are taken for a loop. */
export const LOOP_STREAK = 5;
const LOOP_GAP_MS = 15 * MINUTE;
const CONTEXTS_KEPT = 10;

/** What an entry waits for, and so why it is due once the time has come. */
export type Why = "quiet" | "max-wait" | "hold" | "loop" | "retry" | "flush";

export interface Standing {
  why: Why;
  dueAt: number;
}

export interface Due {
  key: string;
  entry: PendingEntry;
  why: Why;
}

/** 1, 2, 4, 8 and 16 minutes, then 30. */
export const backOffMs = (step: number): number =>
  Math.min(2 ** (step - 1), 30) * MINUTE - TICK_JITTER_MS;

const later = (standing: Standing, why: Why, dueAt: number): Standing =>
  dueAt > standing.dueAt ? { why, dueAt } : standing;

export function standingOf(entry: PendingEntry, policy: Policy): Standing {
  const { wait, lastEventAt, lastSent } = entry;
  if (wait.flushedAt !== undefined) return { why: "flush", dueAt: wait.flushedAt };

  const quietAt = lastEventAt + policy.quietMs;
  // Without the cap, a pull request that never goes quiet would never be refreshed.
  const capAt = Math.max(wait.sinceAt + policy.maxWaitMs, wait.firstEventAt + policy.quietMs);
  let standing: Standing =
    quietAt <= capAt ? { why: "quiet", dueAt: quietAt } : { why: "max-wait", dueAt: capAt };
  if (policy.waitForChecks && wait.hold?.through === lastEventAt)
    standing = later(standing, "hold", wait.hold.sinceAt + HOLD_MS);
  const streak = streakBehind(entry);
  if (lastSent && streak >= LOOP_STREAK)
    standing = later(standing, "loop", lastSent.at + backOffMs(streak - LOOP_STREAK + 3));
  return wait.failure ? later(standing, "retry", wait.failure.retryAt) : standing;
}

/** The length of the run of bot-only refreshes that this wait would continue. */
function streakBehind({ wait, streak, lastSent }: PendingEntry): number {
  if (!wait.bot || !streak || !lastSent) return 0;
  // A status of a new name is CI at work, not a bot repeating itself.
  const repeats = wait.bot.context === undefined || streak.contexts.includes(wait.bot.context);
  return repeats && wait.firstEventAt - lastSent.at < LOOP_GAP_MS ? streak.count : 0;
}

/** The streak once this wait has been dispatched. Any cause but a bot ends it. */
export function streakAfter(entry: PendingEntry): Entry["streak"] {
  const { bot } = entry.wait;
  if (!bot) return undefined;
  const contexts = new Set(entry.streak?.contexts);
  if (bot.context !== undefined) contexts.add(bot.context);
  return {
    login: bot.login,
    count: streakBehind(entry) + 1,
    contexts: [...contexts].slice(-CONTEXTS_KEPT),
  };
}

/** A flush, and a retry, have no more questions to ask. */
export const isUnconditional = ({ wait }: PendingEntry): boolean =>
  wait.flushedAt !== undefined || wait.failure !== undefined;

export function mayHold({ wait }: PendingEntry, policy: Policy, now: number): boolean {
  const holdEndsAt = (wait.hold?.sinceAt ?? now) + HOLD_MS;
  return policy.waitForChecks && !wait.news && now < holdEndsAt;
}

/** The run that a follow-up must let start first, if there is one. */
export const runAhead = (sent: Sent | undefined, now: number): Sent["run"] =>
  sent && now - sent.at < RUNNER_WAIT_MS ? sent.run : undefined;

/** Gives the widest of the pauses that covers a key or a scope. */
export function pauseFinder({ paused }: Ledger): (key: string) => string | undefined {
  const scopes = new Set(paused);
  return (key) =>
    scopes.size === 0
      ? undefined
      : [EVERYTHING, repoOf(key), key].find((scope) => scopes.has(scope));
}

/** What is due, oldest first, with repositories taking turns so that a busy one cannot starve the rest. */
export function chooseDue(ledger: Ledger, policy: Policy, now: number): Due[] {
  const pauseOver = pauseFinder(ledger);
  const due: (Due & { queuedAt: number; turn: number })[] = [];
  for (const [key, entry] of ledger.pending) {
    const { why, dueAt } = standingOf(entry, policy);
    if (dueAt <= now && !pauseOver(key))
      due.push({ key, entry, why, queuedAt: queuedAt(entry), turn: 0 });
  }
  if (due.length < 2) return due;
  due.sort((a, b) => a.queuedAt - b.queuedAt);

  const turnsTaken = new Map<string, number>();
  for (const each of due) {
    each.turn = turnsTaken.get(each.entry.repository) ?? 0;
    turnsTaken.set(each.entry.repository, each.turn + 1);
  }
  return due.sort((a, b) => a.turn - b.turn);
}

/** An entry that has had its turn, and could not use it, goes to the back. A flushed one goes to the front. */
const queuedAt = ({ wait }: PendingEntry): number =>
  wait.flushedAt === undefined
    ? Math.max(wait.firstEventAt, wait.failure?.retryAt ?? 0, wait.blockedAt ?? 0)
    : 0;
