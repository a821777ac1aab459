import * as v from "valibot";
import { commitKey, repoOf } from "../keys.ts";
import type { MarkBody } from "../store/marks.ts";

const Pull = v.object({
  /** Recent heads, each with GitHub's latest time for it. Times, not arrival order, say which is current. */
  heads: v.record(v.string(), v.number()),
  fork: v.boolean(),
  closed: v.boolean(),
  seenAt: v.number(),
});

type Pull = v.InferOutput<typeof Pull>;

const HEADS_KEPT = 10;

const newestAt = (pull: Pull): number => Math.max(...Object.values(pull.heads));

/** Which commits are, or were, the heads of which pull requests. */
export class Heads {
  readonly pulls: Record<string, Pull>;
  /** Built on first use. It may name a pull request that has since forgotten the commit. */
  #byCommit: Map<string, Set<string>> | undefined;

  constructor(pulls: Record<string, Pull> = {}) {
    this.pulls = pulls;
  }

  /** Returns whether the head moved. */
  learn(key: string, sha: string, { at, fork, closed }: NonNullable<MarkBody["head"]>, now: number): boolean {
    const pull = this.pulls[key] ?? { heads: {}, fork, closed, seenAt: now };
    const isNewest = at >= newestAt(pull);
    const moved = isNewest && pull.heads[sha] !== newestAt(pull);
    pull.heads[sha] = Math.max(at, pull.heads[sha] ?? at);
    const newestFirst = Object.entries(pull.heads).sort(([, a], [, b]) => b - a);
    for (const [old] of newestFirst.slice(HEADS_KEPT)) delete pull.heads[old];
    this.pulls[key] = { ...pull, ...(isNewest && { fork, closed }), seenAt: now };
    if (this.#byCommit) index(this.#byCommit, key, sha);
    return moved;
  }

  /** The keys of the pull requests whose head this commit is or was. */
  pullsOf(repo: string, sha: string): string[] {
    if (!this.#byCommit) {
      this.#byCommit = new Map();
      for (const [key, { heads }] of Object.entries(this.pulls)) {
        for (const each of Object.keys(heads)) index(this.#byCommit, key, each);
      }
    }
    const keys = this.#byCommit.get(commitKey(repo, sha)) ?? [];
    return [...keys].filter((key) => this.pulls[key]?.heads[sha] !== undefined);
  }

  /** A commit that we have not seen as the head may be a push whose delivery is late, so it is never superseded. */
  isSuperseded(key: string, sha: string): boolean {
    const pull = this.pulls[key];
    const at = pull?.heads[sha];
    return pull !== undefined && at !== undefined && at < newestAt(pull);
  }

  isOpenForkHead(key: string, sha: string): boolean {
    const pull = this.pulls[key];
    return pull?.fork === true && !pull.closed && !this.isSuperseded(key, sha);
  }

  toJSON(): Record<string, Pull> {
    return this.pulls;
  }
}

function index(byCommit: Map<string, Set<string>>, key: string, sha: string): void {
  const commit = commitKey(repoOf(key), sha);
  byCommit.set(commit, (byCommit.get(commit) ?? new Set<string>()).add(key));
}

export const StoredHeads = v.pipe(
  v.record(v.string(), Pull),
  v.transform((pulls) => new Heads(pulls)),
);
