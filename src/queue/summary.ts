import * as v from "valibot";
import { DAY } from "../time.ts";
import { failureOf } from "./breakers.ts";
import type { Failure, PendingEntry } from "./entry.ts";
import type { Gates } from "./gates.ts";
import { isSetAside, next } from "./next.ts";

/** Refused work with no new event for this long is taken to be for a repository that is gone. */
const STALE_AFTER_MS = 2 * DAY;

const Trouble = v.object({ count: v.number(), sinceAt: v.number(), key: v.string() });

/** All that `/health` and an idle tick need of the ledger. It is stored as its metadata. */
export const Summary = v.object({
  /** Until when a tick that finds no marks has nothing to do. */
  idleUntilAt: v.number(),
  feedGap: v.boolean(),
  leased: v.optional(v.boolean()),
  /** How many entries are failing or are due, and the one that has been for longest. */
  failing: v.optional(Trouble),
  due: v.optional(Trouble),
});

export type Summary = v.InferOutput<typeof Summary>;
type Trouble = v.InferOutput<typeof Trouble>;

const isStale = (entry: PendingEntry, failure: Failure, now: number): boolean =>
  failure.outcome === "refused" && now - entry.lastEventAt > STALE_AFTER_MS;

const withOneMore = (trouble: Trouble | undefined, key: string, sinceAt: number): Trouble => ({
  ...(trouble && trouble.sinceAt <= sinceAt ? trouble : { key, sinceAt }),
  count: (trouble?.count ?? 0) + 1,
});

export function summarise(gates: Gates, now: number): Summary {
  const { ledger, settings } = gates;
  const { entries, runs, seen, commands, expiredAt, feedGapAt, lease } = ledger;
  const isIdle = entries.pending.size + runs.size + seen.size + commands.length === 0;
  const summary: Summary = {
    idleUntilAt: isIdle ? expiredAt + DAY : 0,
    feedGap: feedGapAt !== undefined,
    leased: lease && true,
  };
  for (const [key, entry] of settings ? entries.pending : []) {
    const failure = failureOf(ledger, key, entry);
    if (failure && (isStale(entry, failure, now) || isSetAside(next(key, entry, gates, now))))
      continue;
    if (failure) summary.failing = withOneMore(summary.failing, key, failure.sinceAt);
    const { dueSinceAt } = entry.wait;
    if (dueSinceAt !== undefined) summary.due = withOneMore(summary.due, key, dueSinceAt);
  }
  return summary;
}
