import { commitKey, type Key, repoOf, subjectOf } from "../keys.ts";

export interface Commit {
  sha: string;
  /** GitHub's latest time for a payload that gave it as the head. */
  seenAt: number;
  /** GitHub's time for the push that replaced it, where a payload says so. */
  replacedAt?: number | undefined;
}

/** What is known of a pull request, or of a default branch. */
export interface Head {
  /** Recent heads, the current one first. */
  commits: Commit[];
  /** GitHub's time for the latest event that moved the head. Only those put commits in order. */
  movedAt: number | undefined;
  /** GitHub's time for the three facts below. Each is unset until a payload has told. */
  stateAt: number;
  fork: boolean | undefined;
  closed: boolean;
  draft: boolean | undefined;
  /** A short digest of its branch's name. */
  branch: string | undefined;
  /** When we last heard of it. */
  heardAt: number;
}

export interface Sighting {
  sha: string;
  at: number;
  moves: boolean;
  before?: string | undefined;
}

export interface State {
  at: number;
  closed: boolean;
  fork?: boolean | undefined;
  draft?: boolean | undefined;
  branch?: string | undefined;
}

const COMMITS_KEPT = 10;
/** Merges can come many to a second, and only the chain of their commits puts them in order. */
const TIED_COMMITS_KEPT = 100;

const isSuperseded = ({ movedAt }: Head, { seenAt }: Commit): boolean =>
  movedAt !== undefined && seenAt < movedAt;

function commitIn(head: Head, sha: string): Commit {
  const known = head.commits.find((commit) => commit.sha === sha);
  if (known) return known;
  const commit = { sha, seenAt: 0 };
  head.commits.push(commit);
  return commit;
}

/** The preferred commit becomes the current one, unless a later push has replaced it. */
function putFirst(head: Head, preferred: Commit, latest: Commit): void {
  const first = [preferred, ...head.commits].find((each) => !isSuperseded(head, each)) ?? latest;
  const others = head.commits.filter((commit) => commit !== first);
  const isTied = ({ replacedAt }: Commit): boolean =>
    replacedAt !== undefined && replacedAt === head.movedAt;
  head.commits = [first, ...others.sort((a, b) => b.seenAt - a.seenAt)].filter(
    (commit, rank) => rank < (isTied(commit) ? TIED_COMMITS_KEPT : COMMITS_KEPT),
  );
}

/** Which commits are, or were, the heads of which pull requests and default branches. */
export class Heads extends Map<Key, Head> {
  /** Built on first use. It may name a pull request that has since forgotten the commit. */
  #byCommit: Map<Key, Key[]> | undefined;

  /** Returns whether another commit is now the head. */
  learnCommit(key: Key, { sha, at, moves, before }: Sighting, now: number): boolean {
    const head = this.#touch(key, now);
    const [previous] = head.commits;
    const commit = commitIn(head, sha);
    const isReplaced = (commit.replacedAt ?? -1) >= at;
    const seenAt = isReplaced ? at - 1 : at;
    const leads = moves
      ? seenAt >= (head.movedAt ?? 0)
      : head.movedAt === undefined && seenAt >= (previous?.seenAt ?? 0);
    commit.seenAt = Math.max(commit.seenAt, seenAt);
    if (moves) head.movedAt = Math.max(at, head.movedAt ?? at);
    if (before !== undefined && before !== sha) {
      const replaced = commitIn(head, before);
      replaced.replacedAt = Math.max(at, replaced.replacedAt ?? at);
      if (replaced.seenAt === at) replaced.seenAt = at - 1;
    }
    putFirst(head, leads ? commit : (previous ?? commit), commit);
    this.#index(key, sha);
    return head.commits[0] !== previous;
  }

  /** Takes GitHub's own word for which commit was the head at its time `readAt`. */
  confirm(key: Key, sha: string, readAt: number, now: number): void {
    const { commits, movedAt = 0 } = this.#touch(key, now);
    const at = Math.max(readAt, movedAt, ...commits.map(({ seenAt }) => seenAt));
    for (const commit of commits) commit.seenAt = Math.min(commit.seenAt, at - 1);
    this.learnCommit(key, { sha, at, moves: true }, now);
  }

  /** Returns whether a draft has become ready. Of two states in one second, ready and open win. */
  learnState(key: Key, { at, closed, fork, draft, branch }: State, now: number): boolean {
    const head = this.#touch(key, now);
    const wasDraft = head.draft === true;
    const isTie = at === head.stateAt;
    head.fork = fork ?? head.fork;
    head.branch = branch ?? head.branch;
    head.draft ??= draft;
    if (at < head.stateAt) return false;
    head.stateAt = at;
    head.closed = closed && (!isTie || head.closed);
    if (draft !== undefined) head.draft = draft && (!isTie || head.draft);
    return wasDraft && !head.draft;
  }

  currentOf(key: Key): string | undefined {
    return this.get(key)?.commits[0]?.sha;
  }

  /** Whether exactly one commit can be the head. */
  isCertain(key: Key): boolean {
    const head = this.get(key);
    return head?.commits.filter((commit) => !isSuperseded(head, commit)).length === 1;
  }

  knows(key: Key, sha: string): boolean {
    return this.get(key)?.commits.some((commit) => commit.sha === sha) ?? false;
  }

  /** An unknown commit may be a push whose delivery is late, so it is never superseded. */
  isSuperseded(key: Key, sha: string): boolean {
    const head = this.get(key);
    return (
      head?.commits.some((commit) => commit.sha === sha && isSuperseded(head, commit)) ?? false
    );
  }

  isOpenForkHead(key: Key, sha: string): boolean {
    const head = this.get(key);
    return head?.fork === true && !head.closed && !this.isSuperseded(key, sha);
  }

  /** The pull requests whose head this commit is or was. */
  pullsOf(repo: string, sha: string): Key[] {
    if (!this.#byCommit) {
      this.#byCommit = new Map();
      for (const [key, { commits }] of this) for (const each of commits) this.#index(key, each.sha);
    }
    return (this.#byCommit.get(commitKey(repo, sha)) ?? []).filter((key) => this.knows(key, sha));
  }

  /** Keeps only the commits that may be the head. */
  forgetSuperseded(head: Head): void {
    head.commits = head.commits.filter((commit, rank) => rank === 0 || !isSuperseded(head, commit));
  }

  override delete(key: Key): boolean {
    this.#byCommit = undefined;
    return super.delete(key);
  }

  #touch(key: Key, now: number): Head {
    const head = this.get(key) ?? {
      commits: [],
      movedAt: undefined,
      stateAt: 0,
      fork: undefined,
      closed: false,
      draft: undefined,
      branch: undefined,
      heardAt: now,
    };
    head.heardAt = now;
    this.set(key, head);
    return head;
  }

  #index(key: Key, sha: string): void {
    if (!this.#byCommit || subjectOf(key).kind !== "pull") return;
    const commit = commitKey(repoOf(key), sha);
    const keys = this.#byCommit.get(commit) ?? [];
    if (!keys.includes(key)) this.#byCommit.set(commit, [...keys, key]);
  }
}
