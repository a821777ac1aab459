import * as v from "valibot";
import type { Key } from "../keys.ts";
import { Table, tableOf } from "../store/table.ts";
import { apply, BLANK, type Change } from "./apply.ts";
import { Entries, Entry, isPending } from "./entry.ts";
import { HeadsSchema, StoredHeads } from "./stored-heads.ts";

const At = v.number();
const Count = v.number();
const Text = v.optional(v.string());
export const StoredKey = v.custom<Key>((key) => typeof key === "string");

const Repository = v.object({
  id: v.optional(v.number()),
  /** In GitHub's own letter case. */
  fullName: v.string(),
  defaultBranch: Text,
  /** GitHub's time for its latest change, of which a rename is one. */
  updatedAt: v.optional(At),
  heardAt: At,
  /** Set on a former name. */
  renamedTo: Text,
});

/** A run that has not been seen to end, under `owner/repo/id`. */
const Run = v.object({
  at: At,
  /** On GitHub's clock, where its answer had a date. */
  createdAt: At,
  keys: v.array(StoredKey),
  /** Nothing waits behind it any more: it has started, or we cannot tell. */
  started: v.boolean(),
  /** When GitHub last said how it stands. */
  readAt: At,
  /** When it was first and last asked after, since then. */
  asked: v.optional(v.object({ firstAt: At, lastAt: At })),
});

/** A run that ended in anything but success, and what became of the refresh. */
const BadEnd = v.object({
  at: At,
  run: v.string(),
  conclusion: v.string(),
  outcome: v.picklist(["not-repeated", "covered", "repeated", "given-up"]),
});

/** The refusals in a row for a repository that events come from. */
const Breaker = v.object({
  refusals: Count,
  sinceAt: At,
  refusedAt: At,
  status: v.optional(v.number()),
  error: v.string(),
});

/** One of GitHub's rate limits, and our use of it. */
const Budget = v.object({
  quota: v.optional(v.object({ limit: Count, remaining: Count, resetAt: At })),
  blocked: v.optional(v.object({ untilAt: At, error: v.string() })),
  /** Dispatches a minute lately, as of `usedAt`. */
  dispatchRate: v.number(),
  /** Look-ups in the minute of `usedAt`. */
  lookUps: Count,
  usedAt: At,
});

/** Runs since a person last acted. */
const Loop = v.object({ count: Count, bot: Text, key: StoredKey, startedAt: At, lastRunAt: At });

const Hour = v.object({
  at: At,
  /** Unset for an hour from before deliveries were counted. */
  deliveries: v.optional(Count),
  dispatches: Count,
  dryRuns: Count,
  refreshes: Count,
  waitedMs: v.number(),
  succeeded: Count,
  failed: Count,
  cancelled: Count,
});

const Recent = v.object({
  key: StoredKey,
  at: At,
  why: v.string(),
  waitedMs: v.number(),
  dryRun: v.boolean(),
  run: Text,
  conclusion: Text,
});

const Command = v.object({ action: v.picklist(["flush", "drop"]), scope: v.string(), at: At });

const SoundEntry = v.pipe(
  Entry,
  v.check((entry) => isPending(entry) === (entry.wait !== undefined)),
);

export const Ledger = v.object({
  revision: v.string(),
  entries: v.pipe(
    v.array(v.tuple([StoredKey, SoundEntry])),
    v.transform((pairs) => Entries.from(pairs)),
  ),
  heads: HeadsSchema,
  repositories: tableOf(Repository),
  runs: tableOf(Run),
  /** The last batch's run, by the repository that runs it. */
  batches: tableOf(v.string()),
  /** The etag at which each mark was folded in. */
  seen: tableOf(v.string()),

  /** While a tick holds the lease, no other tick changes the ledger. */
  lease: v.optional(v.object({ id: v.string(), untilAt: At, scheduled: v.boolean() })),
  /** The dispatches of one minute on the wall, and the probes that each workflow refused in it. */
  minute: v.object({ at: At, dispatches: Count, probes: tableOf(Count) }),
  breakers: tableOf(Breaker),
  budgets: tableOf(Budget),
  /** The installation's account, for a repository whose name has another owner in it. */
  accounts: tableOf(v.string()),
  loops: tableOf(Loop),

  /** Operators write these two, even while a tick holds the lease. */
  paused: v.array(v.string()),
  commands: v.array(Command),

  /** The latest dispatches, newest first. */
  recent: v.array(Recent),
  badEnds: tableOf(BadEnd, StoredKey),
  lastSuccessAt: At,
  /** The last week, oldest first. */
  hours: v.array(Hour),
  /** How many deliveries each instance of the webhook has been counted for. */
  tallies: tableOf(v.object({ count: Count, heardAt: At })),

  /** The dispatching App's login, without "[bot]". */
  appSlug: Text,
  /** Where GitHub's pages are, as the latest run's link had it. */
  webUrl: Text,
  /** When marks last went by that the feed may not have seen. Unset once the feed has been told. */
  feedGapAt: v.optional(At),
  /** When old records were last forgotten. */
  expiredAt: At,
});

export type Ledger = v.InferOutput<typeof Ledger>;
export type Run = v.InferOutput<typeof Run>;
export type BadEnd = v.InferOutput<typeof BadEnd>;
export type Budget = v.InferOutput<typeof Budget>;
export type Loop = v.InferOutput<typeof Loop>;
export type Hour = v.InferOutput<typeof Hour>;
export type Command = v.InferOutput<typeof Command>;

export const emptyLedger = (): Ledger => ({
  revision: "",
  entries: new Entries(),
  heads: new StoredHeads(),
  repositories: new Table(),
  runs: new Table(),
  batches: new Table(),
  seen: new Table(),
  minute: { at: 0, dispatches: 0, probes: new Table() },
  breakers: new Table(),
  budgets: new Table(),
  accounts: new Table(),
  loops: new Table(),
  paused: [],
  commands: [],
  recent: [],
  badEnds: new Table(),
  lastSuccessAt: 0,
  hours: [],
  tallies: new Table(),
  expiredAt: 0,
});

/** Applies a change to a key's entry. Only a change that leaves it pending makes a new entry. */
export function change({ entries }: Ledger, key: Key, what: Change): void {
  const before = entries.get(key);
  const after = apply(before ?? BLANK, what);
  if (before || isPending(after)) entries.set(key, after);
}
