import { type Key, repoOf, subjectOf } from "../keys.ts";
import { MINUTE } from "../time.ts";
import type { Wait } from "./entry.ts";
import type { Ledger, Loop } from "./ledger.ts";
import { backOffMs } from "./timing.ts";

// A run can cause the event that causes the next run. Runs that no person caused are counted, and
// past a limit they are slowed, never dropped.

const LIMIT = 20;
/** For a bot that acts again. Other runs count 1, because one push may honestly cause many. */
export const BOT_RUN_WEIGHT = 4;
/**
 * An event this long after the last run is no lap, and each further such time takes 1 off the
 * count. At this pace a day has under 80 runs.
 */
const REST_MS = 19 * MINUTE;
/** The step of the back-off at which slowing starts: 4 minutes. */
const FIRST_STEP = 3;
/** Here the back-off is at its longest. */
const MAX_COUNT = LIMIT + 3 * BOT_RUN_WEIGHT;

/** The bare commits of one bot share a count, because each lap of their loop has a new key. */
const countKey = (key: Key, { bot }: Wait): string =>
  bot !== undefined && subjectOf(key).kind === "commit" ? `${repoOf(key)}@${bot}[bot]` : key;

/** The count that a run for this wait would continue. */
export function loopBehind({ loops }: Ledger, key: Key, wait: Wait): Loop | undefined {
  const loop = loops.size > 0 ? loops.get(countKey(key, wait)) : undefined;
  if (!loop || wait.cause === "person") return undefined;
  if (wait.firstEventAt >= drainedAt(loop)) return undefined;
  const rests = Math.floor((wait.firstEventAt - loop.lastRunAt) / REST_MS);
  return rests > 1 ? { ...loop, count: loop.count - (rests - 1) } : loop;
}

export const drainedAt = ({ lastRunAt, count }: Loop): number => lastRunAt + (count + 1) * REST_MS;

export const isSlowed = ({ count }: Loop): boolean => count >= LIMIT;

export function slowedUntil(ledger: Ledger, key: Key, wait: Wait): number {
  const loop = loopBehind(ledger, key, wait);
  if (!loop || !isSlowed(loop)) return 0;
  return loop.lastRunAt + backOffMs(FIRST_STEP + Math.floor((loop.count - LIMIT) / BOT_RUN_WEIGHT));
}

/** Counts a run, and returns the count if it is now slowed. */
export function countRun(ledger: Ledger, key: Key, wait: Wait, at: number): Loop | undefined {
  const before = loopBehind(ledger, key, wait);
  if (wait.cause === "person") {
    ledger.loops.delete(key);
    return undefined;
  }
  const loop = { count: 0, startedAt: at, bot: before?.bot, ...before, key, lastRunAt: at };
  loop.bot = wait.bot ?? loop.bot;
  // What happened before the first run of a series, that run's own cause included, is no lap.
  const { firstEventAt, cause, bot } = wait;
  if (before && firstEventAt >= before.startedAt && firstEventAt - before.lastRunAt < REST_MS) {
    const isHeavy = (cause === "bot" && bot === before.bot) || isSlowed(before);
    loop.count = Math.min(loop.count + (isHeavy ? BOT_RUN_WEIGHT : 1), MAX_COUNT);
  }
  ledger.loops.set(countKey(key, wait), loop);
  return isSlowed(loop) ? loop : undefined;
}

export const senderOf = ({ bot }: Loop): string => (bot ? `${bot}[bot]` : "CI");

export function loopAdvice(loop: Loop): string {
  const sign = "which looks like a loop, so they are slowed down.";
  if (!loop.bot)
    return `Nothing but CI has caused its latest runs, ${sign} Check that no run starts CI.`;
  const login = senderOf(loop);
  const fix = `To stop it, add ${login} to IGNORED_SENDERS.`;
  return `Nothing but ${login} and CI has caused its latest runs, ${sign} ${fix}`;
}
