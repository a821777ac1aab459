import * as v from "valibot";
import { FORMAT, type Metadata } from "../store/store.ts";
import { Table, tableOf } from "../store/table.ts";
import type { Shared } from "../store/update.ts";
import { DAY } from "../time.ts";
import { Entry, PendingEntry, Sent } from "./entry.ts";
import { Heads, StoredHeads } from "./heads.ts";

const At = v.number();

const Ledger = v.object({
  revision: v.string(),
  /** A key is in `pending` or in `settled`, never in both. */
  pending: tableOf(PendingEntry),
  settled: tableOf(Entry),
  heads: StoredHeads,
  /** The etag at which each mark was folded in. */
  seen: tableOf(v.string()),

  /** While a tick holds the lease, no other tick changes the entries. */
  lease: v.optional(v.object({ id: v.string(), untilAt: At })),
  /** Dispatches in the minute of the last claim. A tick reserves them before it sends. */
  budget: v.object({ claimedAt: At, used: v.number() }),
  rateLimit: v.optional(v.object({ untilAt: At, error: v.string() })),
  /** The last batch, by the repository that runs it. */
  batches: tableOf(Sent),
  /** The dispatching App's login, without "[bot]". */
  appSlug: v.optional(v.string()),

  /** Operators write these three, and nothing else. */
  paused: v.array(v.string()),
  resumedAt: At,
  flushes: v.array(v.string()),

  /** For the status page: the latest dispatches, newest first, and the last day by the hour. */
  recent: v.array(
    v.object({
      ...Sent.entries,
      key: v.string(),
      why: v.string(),
      waitedMs: v.number(),
      dryRun: v.boolean(),
    }),
  ),
  hours: v.array(
    v.object({ at: At, dispatches: v.number(), refreshes: v.number(), waitedMs: v.number() }),
  ),

  /** When marks last went by that the feed may not have seen. Unset once the feed has been told. */
  feedGapAt: v.optional(At),
  tidiedAt: At,
});

export type Ledger = v.InferOutput<typeof Ledger>;

export const entryOf = ({ pending, settled }: Ledger, key: string): Entry | undefined =>
  pending.get(key) ?? settled.get(key);

export const LEDGER: Shared<Ledger> = {
  key: "ledger",
  schema: Ledger,
  empty: () => ({
    revision: "",
    pending: new Table(),
    settled: new Table(),
    heads: new Heads(),
    seen: new Table(),
    budget: { claimedAt: 0, used: 0 },
    batches: new Table(),
    paused: [],
    resumedAt: 0,
    flushes: [],
    recent: [],
    hours: [],
    tidiedAt: 0,
  }),
  metadata: ({ pending, seen, flushes, tidiedAt, feedGapAt }) => ({
    format: FORMAT,
    feedGap: feedGapAt !== undefined,
    idleUntilAt: pending.size + seen.size + flushes.length === 0 ? tidiedAt + DAY : 0,
  }),
};

/** Lets a tick with no marks skip the ledger, however large it is. No metadata at all means no ledger yet. */
export function isIdle(metadata: Metadata | undefined, feed: boolean, now: number): boolean {
  if (!metadata) return true;
  // A gap is open exactly while the feed is off. Anything else is a change for the tick to record.
  return (
    metadata.format === FORMAT && Number(metadata.idleUntilAt) > now && metadata.feedGap === !feed
  );
}
