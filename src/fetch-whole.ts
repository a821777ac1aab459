export interface Patience {
  /** For the answer's status and headers. */
  headersMs: number;
  /** For all of it, the body included. */
  totalMs: number;
}

export class TimeoutError extends Error {
  constructor() {
    super("timed out");
  }
}

/**
 * Fetches an answer and its body, or throws in time. It races a timer and does not rely on the
 * signal, because the `fetch` of Netlify's runtime can lose that in a garbage collection.
 */
export async function fetchWhole(
  fetch: typeof globalThis.fetch,
  url: Parameters<typeof fetch>[0],
  init: RequestInit | undefined,
  { headersMs, totalMs }: Patience,
): Promise<Response> {
  const controller = new AbortController();
  let giveUp = (): void => {};
  const timedOut = new Promise<never>((_, reject) => {
    giveUp = () => {
      reject(new TimeoutError());
      controller.abort();
    };
  });
  const headersTimer = headersMs < totalMs ? setTimeout(giveUp, headersMs) : undefined;
  const totalTimer = setTimeout(giveUp, Math.max(1, totalMs));
  try {
    const asked = fetch(url, { ...init, signal: controller.signal });
    const response = await Promise.race([timedOut, asked]);
    clearTimeout(headersTimer);
    if (!response.body) return response;
    const body = await Promise.race([timedOut, response.arrayBuffer()]);
    const whole = new Response(body.byteLength > 0 ? body : null, response);
    // Octokit's paging reads the answer's URL.
    return Object.defineProperty(whole, "url", { value: response.url || String(url) });
  } finally {
    clearTimeout(headersTimer);
    clearTimeout(totalTimer);
  }
}
