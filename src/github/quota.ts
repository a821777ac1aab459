import type { Credentials } from "../config/credentials.ts";
import { ownerOf } from "../keys.ts";
import { SECOND } from "../time.ts";

/** The state of an hourly rate limit. */
export interface Quota {
  limit: number;
  remaining: number;
  resetAt: number;
}

/** Each installation of an App has a rate limit of its own. A token has one for everything. */
export const accountOf = (credentials: Credentials | undefined, repo: string): string =>
  credentials?.kind === "app" ? ownerOf(repo) : "the token";

export function quotaIn(headers: Headers): Quota | undefined {
  const read = (name: string): number => Number(headers.get(`x-ratelimit-${name}`) ?? Number.NaN);
  const [remaining, resetAt] = [read("remaining"), read("reset") * SECOND];
  if (!Number.isFinite(remaining + resetAt)) return undefined;
  return { limit: read("limit") || 5000, remaining, resetAt };
}
