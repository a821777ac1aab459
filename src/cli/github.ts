import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import { type Credentials, readApiUrl } from "../config/credentials.ts";
import type { Env } from "../config/env.ts";
import { Clients } from "../github/clients.ts";
import { failureOf } from "../github/failure.ts";
import { REPOSITORY } from "../keys.ts";
import { isoTime, SECOND } from "../time.ts";

export const connect = (env: Env, credentials: Credentials | undefined): Clients =>
  new Clients(
    { credentials, apiUrl: readApiUrl(env), fetch, now: Date.now, timeoutMs: () => 30 * SECOND },
    { Octokit, createAppAuth },
  );

/** What Octokit threw, as a sentence. */
export function explain(error: unknown): string {
  const failure = failureOf(error, Date.now());
  return failure.kind === "rate-limited"
    ? `${failure.reason} Try again after ${isoTime(failure.untilAt)}.`
    : failure.reason;
}

export function repoOption(typed: string): string {
  const repo = typed.trim().toLowerCase();
  if (!REPOSITORY.test(repo)) throw new Error(`--repo must be owner/name, not "${typed}".`);
  return repo;
}
