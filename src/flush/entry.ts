import * as v from "valibot";

const At = v.number();
const Text = v.optional(v.string());

/** A dispatch that GitHub accepted. Whether its run then succeeded is GitHub's to say. */
export const Sent = v.object({
  at: At,
  run: v.optional(v.object({ repo: v.string(), id: v.number(), url: Text })),
});

/** A bot's activity. `context` is the name of the status that it set. */
const Bot = v.object({ login: v.string(), context: Text });

/** What has happened since the last dispatch. */
const Wait = v.object({
  firstEventAt: At,
  /** When the maximum wait began. */
  sinceAt: At,
  /** Something happened that waiting for checks must not hold. */
  news: v.boolean(),
  /** Set while nothing but bots' own activity has happened. */
  bot: v.optional(Bot),
  /** Set while nothing has happened but CI that may be our own run's. */
  mayBeEcho: v.optional(v.boolean()),
  /** `through` is the event after which checks were found unfinished; a later one wakes the entry. */
  hold: v.optional(v.object({ sinceAt: At, through: At })),
  /** When the previous run was last found waiting for a runner. */
  blockedAt: v.optional(At),
  failure: v.optional(
    v.object({
      sinceAt: At,
      attempts: v.number(),
      retryAt: At,
      outcome: v.picklist(["refused", "unknown"]),
      error: v.string(),
    }),
  ),
  flushedAt: v.optional(At),
});

export const Entry = v.object({
  /** In GitHub's own letter case. */
  repository: v.string(),
  defaultBranch: Text,
  number: v.optional(v.number()),
  /** Set by CI events: the head commit, or where that is unknown, the commit that they were about. */
  sha: Text,
  /** The commit whose first failure has been counted. */
  failedSha: Text,
  event: v.string(),
  deliveryId: v.string(),
  /** Rises with every event, whatever the event's clock said. */
  lastEventAt: At,
  /** The `lastEventAt` that the last dispatch covered; never a reading of the clock. */
  lastDispatchAt: At,
  lastSent: v.optional(Sent),
  /** How many refreshes in a row had no cause but a bot, and the names of the statuses that bots set meanwhile. */
  streak: v.optional(
    v.object({ login: v.string(), count: v.number(), contexts: v.array(v.string()) }),
  ),
});

/** An entry with `lastDispatchAt < lastEventAt`. */
export const PendingEntry = v.object({ ...Entry.entries, wait: Wait });

export type Sent = v.InferOutput<typeof Sent>;
export type Wait = v.InferOutput<typeof Wait>;
export type Entry = v.InferOutput<typeof Entry>;
export type PendingEntry = v.InferOutput<typeof PendingEntry>;
