import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { DAY } from "../time.ts";
import { dateOf } from "./runs.ts";

export const APP_HOOK = "/app/hook";

/** How far back GitHub redelivers. Only Enterprise Server has its API under this path. */
export const reachMsOf = (apiUrl: string): number => (apiUrl.endsWith("/api/v3") ? 7 : 3) * DAY;

const Attempt = v.object({
  // Ids pass 2^53, and then come as bigints.
  id: v.pipe(v.union([v.number(), v.bigint()]), v.transform(String)),
  /** Every attempt at one delivery has the same. */
  guid: v.string(),
  delivered_at: v.string(),
  redelivery: v.optional(v.boolean()),
  status_code: v.nullish(v.number(), 0),
  status: v.nullish(v.string(), ""),
  event: v.string(),
});

export type Attempt = v.InferOutput<typeof Attempt>;

export interface Page {
  /** Newest first. */
  attempts: Attempt[];
  /** Leads to the next page, if that can hold anything since the time asked for. */
  cursor: string | undefined;
  githubAt: number | undefined;
}

export const hasSucceeded = ({ status_code }: Attempt): boolean =>
  status_code >= 200 && status_code < 300;

/**
 * Lists all attempts: GitHub's filter for failures would miss timeouts, and hide later successes.
 */
export async function listAttempts(
  octokit: Octokit,
  hook: string,
  sinceAt: number,
  cursor: string | undefined,
): Promise<Page> {
  const { data, headers } = await octokit.request(`GET ${hook}/deliveries`, {
    per_page: 100,
    cursor,
  });
  const all = v.parse(v.array(Attempt), data);
  const isRecent = ({ delivered_at }: Attempt): boolean => Date.parse(delivered_at) >= sinceAt;
  const [, next] = /<([^>]+)>;\s*rel="next"/.exec(headers.link ?? "") ?? [];
  const oldest = all.at(-1);
  const hasMore = next !== undefined && oldest !== undefined && isRecent(oldest);
  return {
    attempts: all.filter(isRecent),
    cursor: (hasMore && new URL(next).searchParams.get("cursor")) || undefined,
    githubAt: dateOf(headers),
  };
}

export async function askAgain(octokit: Octokit, hook: string, id: string): Promise<void> {
  await octokit.request(`POST ${hook}/deliveries/${id}/attempts`);
}
