import * as v from "valibot";
import { commitKey, repoOf } from "../keys.ts";
import type { MarkBody } from "../store/marks.ts";
import { Table, tableOf } from "../store/table.ts";

const Pull = v.object({
  /** Recent heads, newest first, each with GitHub's latest time for it. Times, not arrival order, say which is current. */
  heads: v.array(v.tuple([v.string(), v.number()])),
  fork: v.boolean(),
  closed: v.boolean(),
  seenAt: v.number(),
});

type Pull = v.InferOutput<typeof Pull>;

const HEADS_KEPT = 10;

const headAt = (pull: Pull | undefined, sha: string): number | undefined =>
  pull?.heads.find(([each]) => each === sha)?.[1];
const newestAt = (pull: Pull | undefined): number => pull?.heads[0]?.[1] ?? 0;

/** Which commits are, or were, the heads of which pull requests. */
export class Heads {
  readonly pulls: Table<Pull>;
  /** Built on first use. It may name a pull request that has since forgotten the commit. */
  #byCommit: Map<string, string[]> | undefined;

  constructor(pulls: Table<Pull> = new Table()) {
    this.pulls = pulls;
  }

  /** Returns whether the head moved. */
  learn(
    key: string,
    sha: string,
    { at, fork, closed }: NonNullable<MarkBody["head"]>,
    now: number,
  ): boolean {
    const pull = this.pulls.get(key) ?? { heads: [], fork, closed, seenAt: now };
    const knownAt = headAt(pull, sha);
    const isNewest = at >= newestAt(pull);
    const moved = isNewest && knownAt !== newestAt(pull);
    const heads = pull.heads.filter(([each]) => each !== sha);
    heads.push([sha, Math.max(at, knownAt ?? at)]);
    pull.heads = heads.sort(([, a], [, b]) => b - a).slice(0, HEADS_KEPT);
    pull.seenAt = now;
    if (isNewest) Object.assign(pull, { fork, closed });
    this.pulls.set(key, pull);
    if (this.#byCommit) index(this.#byCommit, key, sha);
    return moved;
  }

  /** The keys of the pull requests whose head this commit is or was. */
  pullsOf(repo: string, sha: string): string[] {
    if (!this.#byCommit) {
      this.#byCommit = new Map();
      for (const [key, { heads }] of this.pulls) {
        for (const [each] of heads) index(this.#byCommit, key, each);
      }
    }
    const keys = this.#byCommit.get(commitKey(repo, sha)) ?? [];
    return keys.filter((key) => headAt(this.pulls.get(key), sha) !== undefined);
  }

  currentOf(key: string): string | undefined {
    return this.pulls.get(key)?.heads[0]?.[0];
  }

  /** A commit that we have not seen as the head may be a push whose delivery is late, so it is never superseded. */
  isSuperseded(key: string, sha: string): boolean {
    const pull = this.pulls.get(key);
    return (headAt(pull, sha) ?? Number.POSITIVE_INFINITY) < newestAt(pull);
  }

  isOpenForkHead(key: string, sha: string): boolean {
    const pull = this.pulls.get(key);
    return pull?.fork === true && !pull.closed && !this.isSuperseded(key, sha);
  }

  toJSON(): [string, Pull][] {
    return this.pulls.toJSON();
  }
}

function index(byCommit: Map<string, string[]>, key: string, sha: string): void {
  const commit = commitKey(repoOf(key), sha);
  const keys = byCommit.get(commit) ?? [];
  if (!keys.includes(key)) byCommit.set(commit, [...keys, key]);
}

export const StoredHeads = v.pipe(
  tableOf(Pull),
  v.transform((pulls) => new Heads(pulls)),
);
