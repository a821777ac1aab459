/** An answer of `GET /changes`. */
export interface Changes {
  /** Empty only in a degraded answer to a poll that sent none. */
  cursor: string;
  entities: string[];
  /** Changes were missed: fetch everything again. */
  expired: boolean;
  /** More entities are waiting: poll again at once. */
  more?: true;
  /** The store is failing, so changes may come late. None is lost. */
  degraded?: true;
}

export interface WatchOptions {
  /** The site's `/changes` URL. */
  url: string;
  /** Called for the first poll, and again whenever the site refuses the token. */
  getToken: () => string | Promise<string>;
  onChange: (entities: string[]) => void;
  /** Changes may have been missed: fetch everything again. */
  onExpired: () => void;
}

const INTERVAL_MS = 15_000;
const MAX_INTERVAL_MS = 300_000;

/** Polls the change feed while the tab is visible. Returns a function that stops it. */
export function watchChanges({ url, getToken, onChange, onExpired }: WatchOptions): () => void {
  const stop = new AbortController();
  const { signal } = stop;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let token: string | undefined;
  let cursor = "";
  let failures = 0;
  let busy = false;
  /** Until the first cursor arrives, changes go by unseen. That matters once a poll has been missed. */
  let startedLate = false;

  async function ask(): Promise<Changes> {
    const tokenIsNew = token === undefined;
    token ??= await getToken();
    const address = new URL(url, location.href);
    if (cursor) address.searchParams.set("since", cursor);
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(address, { headers, signal: AbortSignal.timeout(INTERVAL_MS) });
    if (response.status === 401) {
      token = undefined;
      if (!tokenIsNew) return ask();
    }
    if (!response.ok) throw new Error(`The change feed answered ${response.status}.`);
    return response.json();
  }

  async function poll(): Promise<void> {
    if (busy) return;
    clearTimeout(timer);
    if (document.hidden) {
      startedLate = true;
      return;
    }
    busy = true;
    const changes = await ask().catch(() => undefined);
    busy = false;
    if (signal.aborted) return;

    failures = changes && !changes.degraded ? 0 : failures + 1;
    const waitMs =
      Math.min(INTERVAL_MS * 2 ** failures, MAX_INTERVAL_MS) * (0.9 + Math.random() / 5);
    // Set before the callbacks run, so that one which throws cannot end the polling.
    timer = setTimeout(poll, changes?.more ? 0 : waitMs);
    if (!changes?.cursor) {
      startedLate = true;
      return;
    }
    const missed = changes.expired || (!cursor && startedLate);
    cursor = changes.cursor;
    if (missed) onExpired();
    else if (changes.entities.length > 0) onChange(changes.entities);
  }

  document.addEventListener("visibilitychange", poll, { signal });
  for (const event of ["focus", "online"]) window.addEventListener(event, poll, { signal });
  void poll();

  return () => {
    stop.abort();
    clearTimeout(timer);
  };
}
