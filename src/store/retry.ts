import { messageOf } from "../log.ts";
import type { Platform } from "../platform.ts";
import { SECOND } from "../time.ts";

const FIRST_TIMEOUT_MS = 2.5 * SECOND;
const MAX_ATTEMPTS = 12;

/**
 * A fetch for the Blobs client that retries quickly and stops at a deadline. The client's own retries are 5 s apart,
 * which outlasts GitHub's patience. It retries a throw too, but not a 400, so that is how failure is handed back.
 */
export function retryingFetch(
  { fetch, now }: Platform,
  deadlineAt: number,
): typeof globalThis.fetch {
  return async (url, init) => {
    let failure = "no time was left";
    let timeoutMs = FIRST_TIMEOUT_MS;
    for (let attempt = 0; attempt < MAX_ATTEMPTS && now() < deadlineAt; attempt += 1) {
      const signal = AbortSignal.timeout(Math.max(1, Math.min(timeoutMs, deadlineAt - now())));
      try {
        const response = await fetch(url, { ...init, signal });
        if (response.status !== 429 && response.status < 500) return response;
        failure = `status ${response.status}`;
        await response.body?.cancel();
      } catch (error) {
        failure = signal.aborted ? "timed out" : messageOf(error);
        if (signal.aborted) timeoutMs *= 2;
      }
      const pauseMs = Math.min(100 * 2 ** attempt, SECOND) * (0.5 + Math.random() / 2);
      if (now() + pauseMs >= deadlineAt) break;
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    return new Response(null, {
      status: 400,
      headers: { "x-nf-error": failure.replace(/[^ -~]/g, " ") },
    });
  };
}
