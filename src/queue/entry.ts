import * as v from "valibot";
import type { Key } from "../keys.ts";
import { Table } from "../store/table.ts";

const At = v.number();
const Text = v.optional(v.string());

/** What a run is for, from the weakest cause to the strongest. A wait keeps its strongest. */
export const CAUSES = ["maybe-own-run", "cancelled-run", "ci", "bot", "person"] as const;

/** Not before a time, for a reason. */
const Delay = v.object({
  reason: v.picklist(["hold", "runner", "retry", "cancelled"]),
  sinceAt: At,
  untilAt: At,
});

/** Dispatches that have failed in a row. */
const Failure = v.object({
  sinceAt: At,
  attempts: v.number(),
  outcome: v.picklist(["refused", "unknown"]),
  status: v.optional(v.number()),
  error: v.string(),
});

/** The events that no run covers yet. */
const Wait = v.object({
  firstEventAt: At,
  maxWaitFromAt: At,
  cause: v.picklist(CAUSES),
  /** The bot behind the cause, without "[bot]". */
  bot: Text,
  /** The `lastEventAt` of the latest event that waiting for checks must not hold. */
  urgentAt: At,
  /** The latest CI event's commit and time. */
  ci: v.optional(v.object({ sha: Text, at: At })),
  /** No tick saw any of these events until long after it happened. */
  backlog: v.optional(v.boolean()),
  /** GitHub could not say whether it is a draft, so this once it is taken for none. */
  draftUnknown: v.optional(v.boolean()),
  forcedAt: v.optional(At),
  /** Since when nothing but lack of time, or of requests, has kept it from going. */
  dueSinceAt: v.optional(At),
  delay: v.optional(Delay),
  failure: v.optional(Failure),
  /** Pairs of a time on GitHub's clock and the `lastEventAt` that had happened by then. */
  witnessed: v.optional(v.array(v.tuple([At, At]))),
});

/** The last dispatch that GitHub accepted. */
const Sent = v.object({
  at: At,
  /** A key of the table of runs, which it leaves when it has ended. */
  run: Text,
  dryRun: v.optional(v.boolean()),
  /** The commit that it was for, while that can still matter. */
  sha: Text,
  /** The run is on that very commit, so its own suite looks like the pull request's CI. */
  ranOnHead: v.optional(v.boolean()),
  /** How many cancelled runs it follows. */
  repeats: v.optional(v.number()),
  conclusion: Text,
});

const DropReason = v.picklist([
  "operator",
  "not-allowed",
  "expired",
  "own-run",
  "bare-commit",
  "closed-draft",
]);

export const Entry = v.object({
  event: v.string(),
  deliveryId: v.string(),
  /** Rises with every event, whatever the event's clock said. */
  lastEventAt: At,
  /** The `lastEventAt` up to which events are dealt with; never a reading of the clock. */
  lastDispatchAt: At,
  /** The start of the commit whose first failure has been counted. */
  failedSha: Text,
  wait: v.optional(Wait),
  sent: v.optional(Sent),
  /** Why its last events were given up without a run. */
  dropped: v.optional(DropReason),
});

export type Cause = (typeof CAUSES)[number];
export type Delay = v.InferOutput<typeof Delay>;
export type Failure = v.InferOutput<typeof Failure>;
export type Wait = v.InferOutput<typeof Wait>;
export type Sent = v.InferOutput<typeof Sent>;
export type DropReason = v.InferOutput<typeof DropReason>;
export type Entry = v.InferOutput<typeof Entry>;
export type PendingEntry = Entry & { wait: Wait };

/** `apply` gives an entry a `wait` exactly while this holds. */
export const isPending = (entry: Entry | undefined): entry is PendingEntry =>
  entry !== undefined && entry.lastDispatchAt < entry.lastEventAt;

/** The one table of entries. It indexes the pending ones, so that the rest cost a tick nothing. */
export class Entries extends Table<Entry, Key> {
  readonly pending = new Map<Key, PendingEntry>();

  static from(pairs: Iterable<[Key, Entry]>): Entries {
    const entries = new Entries();
    for (const [key, entry] of pairs) entries.set(key, entry);
    return entries;
  }

  override set(key: Key, entry: Entry): this {
    if (isPending(entry)) this.pending.set(key, entry);
    else this.pending.delete(key);
    return super.set(key, entry);
  }

  override delete(key: Key): boolean {
    this.pending.delete(key);
    return super.delete(key);
  }
}
