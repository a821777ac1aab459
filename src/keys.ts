/**
 * A key names what a run refreshes: `owner/repo#12`, or `owner/repo@sha` for a commit with no known pull request.
 * A scope names what an operator acts on: `*`, `owner/repo` or a pull request's key. All are in lower case.
 */
export const EVERYTHING = "*";

/** `owner/name`. It admits nothing that a URL path would escape or resolve. */
export const REPOSITORY = /^[\w-]{1,100}\/(?!\.\.?$)[\w.-]{1,100}$/;

export const SHA = /^[0-9a-f]{4,64}$/i;
export const MAX_NUMBER = 2 ** 31;

export const pullKey = (repo: string, number: number): string => `${repo}#${number}`;
export const commitKey = (repo: string, sha: string): string => `${repo}@${sha}`;
export const repoOf = (key: string): string => key.replace(/[#@].*/, "");
export const ownerOf = (repo: string): string => repo.slice(0, repo.indexOf("/"));
export const shortNameOf = (repo: string): string => repo.slice(repo.indexOf("/") + 1);

export const inScope = (key: string, scope: string): boolean =>
  scope === EVERYTHING || scope === key || scope === repoOf(key);

export const scopeName = (scope: string): string => (scope === EVERYTHING ? "everything" : scope);

/** Reads `owner/repo` or `owner/repo#12` in any letter case. */
export function parseScope(text: string): string | undefined {
  const [, repo = "", number] = /^([^#]+)(?:#([1-9]\d{0,9}))?$/.exec(text.toLowerCase()) ?? [];
  if (!REPOSITORY.test(repo)) return undefined;
  return number ? pullKey(repo, Number(number)) : repo;
}
