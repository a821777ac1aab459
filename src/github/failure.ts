import * as v from "valibot";
import { messageOf } from "../log.ts";
import { HOUR, MINUTE, SECOND } from "../time.ts";

export type Failure =
  | { kind: "rate-limited"; reason: string; untilAt: number }
  /** `refused`: GitHub said no. `unknown`: it failed or never answered, and may have acted. */
  | { kind: "refused" | "unknown"; reason: string; status?: number };

const Answered = v.object({
  response: v.object({ status: v.number(), headers: v.record(v.string(), v.unknown()) }),
});

export const statusOf = (error: unknown): number | undefined =>
  v.is(Answered, error) ? error.response.status : undefined;

/** Reads what Octokit threw. */
export function failureOf(error: unknown, now: number): Failure {
  if (!v.is(Answered, error)) {
    return { kind: "unknown", reason: `No answer from GitHub: ${messageOf(error)}` };
  }
  const { status, headers } = error.response;
  const reason = `GitHub answered ${status}: ${messageOf(error)}`;
  const retryAfterMs = Number(headers["retry-after"]) * SECOND;
  const exhausted = headers["x-ratelimit-remaining"] === "0";
  const mentionsLimit = retryAfterMs > 0 || exhausted || /rate limit|abuse/i.test(reason);
  if (status === 429 || (status === 403 && mentionsLimit)) {
    const resetInMs = exhausted ? Number(headers["x-ratelimit-reset"]) * SECOND - now : 0;
    const waitMs = Math.max(retryAfterMs || 0, resetInMs || 0) || MINUTE;
    // GitHub's limits last an hour at most; a wild header must not stop the site for good.
    return { kind: "rate-limited", reason, untilAt: now + Math.min(waitMs, 2 * HOUR) };
  }
  return { kind: status >= 500 ? "unknown" : "refused", reason, status };
}
