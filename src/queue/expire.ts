import { repoOf } from "../keys.ts";
import { expireFrom } from "../store/table.ts";
import { DAY, HOUR } from "../time.ts";
import { isPending } from "./entry.ts";
import type { Ledger } from "./ledger.ts";
import { drainedAt } from "./loops.ts";
import { WEEK } from "./totals.ts";

/** Entries with nothing under way serve only `why`. */
export const MAX_IDLE_ENTRIES = 1000;
const MAX_BAD_ENDS = 200;
const MAX_HEADS = 20_000;
const MAX_OTHERS = 5000;
/** GitHub lets a run be approved or repeated for 30 days, and its suite must find its pull. */
const OPEN_PULL_KEPT_MS = 30 * DAY;
const NEVER = Number.POSITIVE_INFINITY;

function isCrowded({ entries, runs, heads, badEnds }: Ledger): boolean {
  let underWay = entries.pending.size;
  for (const { keys } of runs.values()) underWay += keys.length;
  return (
    entries.size - underWay > 1.25 * MAX_IDLE_ENTRIES ||
    heads.size - underWay > 1.25 * MAX_HEADS ||
    badEnds.size > 1.25 * MAX_BAD_ENDS
  );
}

/**
 * Forgets old records every hour, and sooner when there are a quarter too many. It touches nothing
 * that is pending or has a run under way. Returns whether it looked.
 */
export function expireRecords(ledger: Ledger, now: number): boolean {
  if (Math.abs(now - ledger.expiredAt) < HOUR && !isCrowded(ledger)) return false;
  ledger.expiredAt = now;
  const { entries, runs, heads } = ledger;

  expireFrom(entries, now, MAX_IDLE_ENTRIES, (entry) =>
    isPending(entry) || runs.has(entry.sent?.run ?? "")
      ? NEVER
      : Math.max(entry.sent?.at ?? 0, entry.lastEventAt) + DAY,
  );
  expireFrom(heads, now, MAX_HEADS, ({ heardAt, closed }, key) =>
    entries.pending.has(key) ? NEVER : heardAt + (closed ? DAY : OPEN_PULL_KEPT_MS),
  );
  for (const head of heads.values()) if (now - head.heardAt > DAY) heads.forgetSuperseded(head);

  const waiting = new Set([...entries.pending.keys()].map(repoOf));
  const needed = new Set([...entries.keys(), ...heads.keys(), ...ledger.paused].map(repoOf));
  expireFrom(ledger.repositories, now, MAX_OTHERS, ({ heardAt, renamedTo }, repo) => {
    // Settings may go on naming a repository by its former name for good.
    if (renamedTo) return heardAt + 10 * 365 * DAY;
    return needed.has(repo) ? NEVER : heardAt + OPEN_PULL_KEPT_MS;
  });
  expireFrom(ledger.breakers, now, MAX_OTHERS, ({ refusedAt }, repo) =>
    waiting.has(repo) ? NEVER : refusedAt + HOUR,
  );
  expireFrom(ledger.badEnds, now, MAX_BAD_ENDS, ({ at, outcome }) =>
    outcome === "given-up" ? at + WEEK : at + DAY,
  );
  expireFrom(ledger.batches, now, MAX_OTHERS, (run) => (runs.has(run) ? NEVER : now));
  expireFrom(ledger.loops, now, MAX_OTHERS, (loop) =>
    Math.max(loop.lastRunAt + HOUR, drainedAt(loop)),
  );
  expireFrom(ledger.budgets, now, MAX_OTHERS, ({ usedAt }) => usedAt + 3 * HOUR);
  expireFrom(ledger.accounts, now, MAX_OTHERS, (name) => (ledger.budgets.has(name) ? NEVER : now));
  expireFrom(ledger.tallies, now, MAX_OTHERS, ({ heardAt }) => heardAt + 6 * HOUR);
  ledger.hours = ledger.hours.filter(({ at }) => at > now - WEEK);
  return true;
}
