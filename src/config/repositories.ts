import * as v from "valibot";
import { ownerOf, REPOSITORY } from "../keys.ts";
import { type Env, missing, setting, splitList } from "./env.ts";

/** Says whether a repository, named in lower case, is admitted. */
export type Allowlist = (repo: string) => boolean;

export const RepositoryPattern = v.pipe(
  v.string(),
  v.toLowerCase(),
  v.check(
    (pattern) => REPOSITORY.test(pattern.replace(/\/\*$/, "/any")),
    ({ input }) => `holds ${JSON.stringify(input)}. Write each entry as owner/name or owner/*.`,
  ),
);

export function allowlistOf(patterns: readonly string[]): Allowlist {
  const listed = new Set(patterns);
  return (repo) => listed.has(repo) || listed.has(`${ownerOf(repo)}/*`);
}

const Repository = v.pipe(
  v.string(),
  v.regex(REPOSITORY, "must be owner/name, such as acme/automation."),
);
const Patterns = v.pipe(
  v.string(),
  v.transform(splitList),
  v.array(RepositoryPattern),
  v.nonEmpty("lists nothing. Write entries such as acme/*, with commas between them."),
);

export const readDispatchRepository = (env: Env): string | undefined =>
  setting(env, "DISPATCH_REPOSITORY", Repository)?.toLowerCase();

export function readAllowedPatterns(env: Env): string[] | undefined {
  const listed = setting(env, "ALLOWED_REPOSITORIES", Patterns);
  if (listed) return listed;
  const home = readDispatchRepository(env);
  return home ? [`${ownerOf(home)}/*`] : undefined;
}

export function readAllowlist(env: Env, fallback?: Allowlist): Allowlist {
  const patterns = readAllowedPatterns(env);
  if (patterns) return allowlistOf(patterns);
  const fix = "Without DISPATCH_REPOSITORY it must say whose events count, such as acme/*.";
  return fallback ?? missing("ALLOWED_REPOSITORIES", fix);
}
