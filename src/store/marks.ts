import * as v from "valibot";
import { REPOSITORY } from "../keys.ts";
import { MINUTE } from "../time.ts";
import { bareEtag, type Kind, type Listed } from "./store.ts";

export const MARKS = "marks/";
/** A listing stops at 40,000 marks. Those behind them come into view as these are swept. */
export const MAX_PAGES = 40;

const WINDOW_MS = 5 * MINUTE;
/** How far clocks and listings may lag, together, before a write could reach a window that is being swept. */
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
  "change", // the pull request itself changed
  "comment", // a comment, review or thread
  "passed", // CI passed or is pending
  "failed",
  "fork-passed", // CI on a branch that starts nothing, unless a fork's branch has the same name
  "fork-failed",
  "silent", // starts nothing, but tells which commit is the head, or that a suite has ended
  "none", // for the feed alone
]);

export type Topic = v.InferOutput<typeof Topic>;
export type Effect = v.InferOutput<typeof Effect>;

/** What a delivery is about. */
export interface Subject {
  topic: Topic;
  /** Numbers of pull requests, for the topics `pull` and `checks`; otherwise of an issue or a run. */
  ids: number[];
  sha?: string | undefined;
}

/** The last write to a mark wins, so whatever must survive an overwrite is part of its name. */
export interface MarkName extends Subject {
  repo: string;
  effect: Effect;
  /** The sender, without "[bot]", when it is a bot: its marks must not hide a person's. */
  bot?: string | undefined;
  /** GitHub's time for an event that moves the head: a late delivery must not hide a later push. */
  movedAt?: number | undefined;
}

const MarkBody = v.object({
  lastEventAt: v.number(),
  /** Changes the etag on every write. */
  nonce: v.string(),
  event: v.string(),
  deliveryId: v.string(),
  /** In GitHub's own letter case. */
  repository: v.string(),
  defaultBranch: v.optional(v.string()),
  head: v.optional(v.object({ at: v.number(), fork: v.boolean(), closed: v.boolean() })),
  /** The name of a commit status. */
  context: v.optional(v.string()),
  /** Recorded while the allowlist's settings were broken. */
  unscreened: v.optional(v.literal(true)),
});

export type MarkBody = v.InferOutput<typeof MarkBody>;
export const MARK: Kind<MarkBody> = { schema: MarkBody };

/** The one place that spells a key for Blobs, which puts it into a URL unescaped. */
export function markKey(
  { repo, ids, topic, sha = "", effect, bot = "", movedAt }: MarkName,
  at: number,
): string {
  const window = Math.floor(at / WINDOW_MS);
  return `${MARKS}${window}/${repo}/${ids.join("-") || "_"}/${topic}.${sha}.${movedAt ?? ""}.${bot}.${effect}`;
}

const KEY =
  /^marks\/\d+\/([^/]+\/[^/]+)\/(_|\d+(?:-\d+)*)\/([a-z]+)\.([0-9a-f]*)\.(\d*)\.([\w-]*)\.([a-z-]+)$/;

export function parseMarkKey(key: string): MarkName | undefined {
  const [, repo = "", ids = "", topic, sha, movedAt, bot, effect] = KEY.exec(key) ?? [];
  if (!REPOSITORY.test(repo) || !v.is(Topic, topic) || !v.is(Effect, effect)) return undefined;
  return {
    repo,
    topic,
    effect,
    ids: ids === "_" ? [] : ids.split("-").map(Number),
    sha: sha || undefined,
    bot: bot || undefined,
    movedAt: movedAt ? Number(movedAt) : undefined,
  };
}

/** Nobody writes to a closed window, which is what makes an unconditional delete safe. */
export function isClosed(key: string, now: number): boolean {
  const window = Number.parseInt(key.slice(MARKS.length), 10);
  return (window + 1) * WINDOW_MS + GRACE_MS <= now;
}

export const isSeen = (seen: ReadonlyMap<string, string>, { key, etag }: Listed): boolean =>
  seen.get(key) === bareEtag(etag);

/** Forgets the etags of swept marks. One that is missing from an open window may only be hidden by a lagging listing. */
export function forgetSwept(
  seen: Map<string, string>,
  listed: readonly Listed[],
  now: number,
): boolean {
  const closed = [...seen.keys()].filter((key) => isClosed(key, now));
  if (closed.length === 0) return false;
  const present = new Set(listed.map(({ key }) => key));
  const swept = closed.filter((key) => !present.has(key));
  for (const key of swept) seen.delete(key);
  return swept.length > 0;
}
