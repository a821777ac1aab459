import * as v from "valibot";
import { REPOSITORY } from "../keys.ts";
import { MINUTE } from "../time.ts";
import { bareEtag, type DocumentType, type Listed } from "./store.ts";

export const MARKS = "marks/";

const WINDOW_MS = 5 * MINUTE;
/** How far clocks and listings may lag together before a write could reach a swept window. */
const GRACE_MS = 10 * MINUTE;
/** Keeps a name under Blobs' 600 bytes, and each of its parts under a file name's 255. */
export const MAX_IDS_PER_MARK = 20;

const Topic = v.picklist([
  "pull",
  "issue",
  "checks",
  "run",
  "repo",
  "release",
  "labels",
  "milestones",
  "collaborators",
  "discussions",
]);

const Effect = v.picklist([
  "change", // the pull request or the default branch itself changed
  "comment", // a comment, review or thread
  "passed", // CI passed or is pending
  "failed",
  "fork-passed", // CI on a branch that starts nothing, unless a fork's branch has the same name
  "fork-failed",
  "head-only", // starts nothing, but tells about the head commit, or that a suite has ended
  "feed-only",
]);

const EFFECTS_OF_FORMAT_1: Record<string, Effect> = { silent: "head-only", none: "feed-only" };

export type Topic = v.InferOutput<typeof Topic>;
export type Effect = v.InferOutput<typeof Effect>;

/** What a delivery is about. */
export interface About {
  topic: Topic;
  /** Pull requests' numbers for the topics `pull` and `checks`; otherwise an issue's or a run's. */
  ids: number[];
  sha?: string | undefined;
}

/** The last write to a mark wins, so whatever must survive an overwrite is part of its name. */
export interface MarkName extends About {
  repo: string;
  effect: Effect;
  /** The sender, without "[bot]", when it is a bot: its marks must not hide a person's. */
  bot?: string | undefined;
  /** GitHub's time for a push or a change of state: a late delivery must not hide a later one. */
  changedAt?: number | undefined;
  /** Keeps apart deliveries whose bodies differ in a way that the tick needs to see. */
  variant?: string | undefined;
}

/** Begins the variant of a mark that was written while DISPATCH_EVENTS was wrong. */
export const UNSCREENED = "unscreened";

const Text = v.optional(v.string());

const MarkBody = v.object({
  lastEventAt: v.number(),
  /** Changes the etag on every write. */
  nonce: v.string(),
  event: v.string(),
  action: Text,
  deliveryId: v.string(),
  /** In GitHub's own letter case. */
  repository: v.string(),
  repositoryId: v.optional(v.number()),
  repositoryUpdatedAt: v.optional(v.number()),
  defaultBranch: Text,
  /** The pull request's state at GitHub's time `at`, as far as the payload tells. */
  head: v.optional(
    v.object({
      at: v.number(),
      fork: v.optional(v.boolean()),
      closed: v.boolean(),
      draft: v.optional(v.boolean()),
    }),
  ),
  /** A short digest of the branch that the pull request or the suite is on. */
  branch: Text,
  /** The commit that a push replaced. */
  before: Text,
  /** For CI: the bot whose commit it is, without "[bot]". */
  pusher: Text,
  /** For a suite: the pull requests that it lists have its commit as their head. */
  namesHead: v.optional(v.boolean()),
  /** For CI: its branch is named like DISPATCH_REF, in what seems to be another repository. */
  onDispatchRef: v.optional(v.boolean()),
  /** The instance that wrote the mark, and how many deliveries it had recorded by then. */
  tally: v.optional(v.tuple([v.string(), v.number()])),
});

export type MarkBody = v.InferOutput<typeof MarkBody>;

/** Format 1 differs in its keys, which `parseMarkKey` reads too. */
export const MARK: DocumentType<MarkBody> = {
  format: 2,
  schema: MarkBody,
  earlier: { 1: MarkBody },
};

/** A mark as it was read. */
export interface Mark {
  key: string;
  name: MarkName;
  body: MarkBody;
  etag: string;
  /** What the ledger had seen of this mark when we chose to read it. */
  replaces: string | undefined;
}

const prefixAt = (at: number): string => `${MARKS}${Math.floor(at / WINDOW_MS)}/`;

/** The one place that spells a key for Blobs, which puts it into a URL unescaped. */
export function markKey(name: MarkName, at: number): string {
  const { repo, ids, topic, sha, changedAt, bot, variant, effect } = name;
  const file = [topic, sha, changedAt, bot, variant, effect].join(".");
  return `${prefixAt(at)}${repo}/${ids.join("-") || "_"}/${file}`;
}

const FOLDER = /^marks\/\d+\/([^/]+\/[^/]+)\/(_|\d+(?:-\d+)*)\//;
const FILE = /([a-z]+)\.([0-9a-f]*)\.(\d*)\.([\w-]*)(?:\.([\w-]*))?\.([a-z-]+)$/;
const KEY = new RegExp(FOLDER.source + FILE.source);

export function parseMarkKey(key: string): MarkName | undefined {
  const [, repo = "", ids = "", topic, sha, changedAt, bot, variant, last = ""] =
    KEY.exec(key) ?? [];
  const effect = EFFECTS_OF_FORMAT_1[last] ?? last;
  if (!REPOSITORY.test(repo) || !v.is(Topic, topic) || !v.is(Effect, effect)) return undefined;
  return {
    repo,
    topic,
    effect,
    ids: ids === "_" ? [] : ids.split("-").map(Number),
    sha: sha || undefined,
    bot: bot || undefined,
    changedAt: changedAt ? Number(changedAt) : undefined,
    variant: variant || undefined,
  };
}

export const isFeedOnlyMark = (key: string): boolean =>
  key.endsWith(".feed-only") || key.endsWith(".none");

export const windowOf = (key: string): number => Number.parseInt(key.slice(MARKS.length), 10);

/** Nobody writes to a closed window, which is what makes an unconditional delete safe. */
export const isClosed = (key: string, now: number): boolean =>
  (windowOf(key) + 1) * WINDOW_MS + GRACE_MS <= now;

/** The prefixes of the windows of the last while, newest first. By default, all that are open. */
export function recentPrefixes(now: number, backMs = GRACE_MS): string[] {
  const count = Math.floor(now / WINDOW_MS) - Math.floor((now - backMs) / WINDOW_MS) + 1;
  return Array.from({ length: count }, (_, index) => prefixAt(now - index * WINDOW_MS));
}

export const isSeen = (seen: ReadonlyMap<string, string>, { key, etag }: Listed): boolean =>
  seen.get(key) === bareEtag(etag);

/** Takes a complete listing. A mark missing from an open window may only be hidden by its lag. */
export function forgetSwept(
  seen: Map<string, string>,
  listed: readonly Listed[],
  now: number,
): boolean {
  const closed = [...seen.keys()].filter((key) => isClosed(key, now));
  if (closed.length === 0) return false;
  const present = new Set(listed.map(({ key }) => key));
  return forget(
    seen,
    closed.filter((key) => !present.has(key)),
  );
}

/** Returns whether any of these marks was known. */
export const forget = (seen: Map<string, string>, keys: readonly string[]): boolean =>
  keys.filter((key) => seen.delete(key)).length > 0;
