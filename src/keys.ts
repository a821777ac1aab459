/**
 * A key names what a run refreshes: `owner/repo#12`; `owner/repo@sha` for a commit with no known
 * pull request; or `owner/repo` for the default branch. Keys are in lower case.
 */
export type Key = string & { readonly isKey: true };

export type Subject =
  { kind: "pull"; number: number } | { kind: "commit"; sha: string } | { kind: "branch" };

/** A scope names what an operator acts on: everything, a repository, or one key. */
export const EVERYTHING = "*";

/** `owner/name`. It admits nothing that a URL path would escape or resolve. */
export const REPOSITORY = /^[\w-]{1,100}\/(?!\.\.?$)[\w.-]{1,100}$/;

export const SHA = /^[0-9a-f]{4,64}$/i;
export const MAX_NUMBER = 2 ** 31;

/** For text that is known to have a key's form, such as a scope other than EVERYTHING. */
export const asKey = (text: string): Key => text as Key;
export const pullKey = (repo: string, number: number): Key => asKey(`${repo}#${number}`);
export const commitKey = (repo: string, sha: string): Key => asKey(`${repo}@${sha}`);
export const branchKey = (repo: string): Key => asKey(repo);

export function repoOf(key: string): string {
  const end = Math.max(key.indexOf("#"), key.indexOf("@"));
  return end < 0 ? key : key.slice(0, end);
}

export function subjectOf(key: Key): Subject {
  const rest = key.slice(repoOf(key).length);
  if (rest === "") return { kind: "branch" };
  if (rest.startsWith("#")) return { kind: "pull", number: Number(rest.slice(1)) };
  return { kind: "commit", sha: rest.slice(1) };
}

export const ownerOf = (repo: string): string => repo.slice(0, repo.indexOf("/"));
export const shortNameOf = (repo: string): string => repo.slice(repo.indexOf("/") + 1);

export const inScope = (key: string, scope: string): boolean =>
  scope === EVERYTHING || scope === key || scope === repoOf(key);

export const scopeName = (scope: string): string => (scope === EVERYTHING ? "everything" : scope);

const SITE = /^(https?:\/\/)?[^/]*[.:][^/]*\//;
const IN_URL = /^([^/]+\/[^/?#]+?)(?:\.git)?(?:\/?(?:$|\?)|\/(?:pull\/(\d+)|commit\/(\w+))\b)/;
const AS_KEY = /^([^#@]+)(?:#(\d+)|@(\w+))?$/;

/** Reads a key, or the URL of its page on GitHub, in any letter case. */
export function parseScope(typed: string): Key | undefined {
  const text = typed.trim().toLowerCase();
  const parts = SITE.test(text) ? IN_URL.exec(text.replace(SITE, "")) : AS_KEY.exec(text);
  const [, repo = "", number, sha] = parts ?? [];
  if (!REPOSITORY.test(repo)) return undefined;
  if (sha !== undefined) return SHA.test(sha) ? commitKey(repo, sha) : undefined;
  if (number === undefined) return branchKey(repo);
  const isValid = Number(number) >= 1 && Number(number) <= MAX_NUMBER;
  return isValid ? pullKey(repo, Number(number)) : undefined;
}
