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
  /** Called for the first poll, and again after a poll that was refused or failed. */
  getToken: () => string | Promise<string>;
  onChange: (entities: string[]) => void;
  /** Changes may have been missed: fetch everything again. */
  onExpired: () => void;
  /** Told of each failure and its likely fix. Polling goes on. `console.warn` unless given. */
  onError?: (error: Error) => void;
}

const INTERVAL_MS = 15_000;
const MAX_INTERVAL_MS = 300_000;
const TIMEOUT_MS = 15_000;
/** The first cursor reaches back a few seconds. A start that is slower may have missed changes. */
const QUICK_START_MS = 1000;

/** Polls the change feed while the tab is visible. Returns a function that stops it. */
export function watchChanges({
  url,
  getToken,
  onChange,
  onExpired,
  onError = console.warn,
}: WatchOptions): () => void {
  const stop = new AbortController();
  const { signal } = stop;
  const startedAt = Date.now();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let token: string | undefined;
  let cursor = "";
  let failures = 0;
  let busy = false;
  /** A call of `onExpired` is due. */
  let missed = false;

  async function report(error: Error): Promise<void> {
    try {
      if (!signal.aborted) await onError(error);
    } catch {
      // There is nobody left to tell.
    }
  }

  /** Nothing awaits this, so a callback that hangs cannot hold up the polling. */
  async function notify(name: string, callback: () => void): Promise<void> {
    try {
      if (!signal.aborted) await callback();
    } catch (cause) {
      missed = true;
      void report(new Error(`${name} threw. Fix the error in this one's cause.`, { cause }));
    }
  }

  /** Keeps a token that comes after the timeout too, or a slow `getToken` would never succeed. */
  async function renewToken(): Promise<void> {
    const given = (await getToken()).trim();
    if (!/^[\w.-]+$/.test(given)) throw new Error();
    token ??= given;
  }

  async function request(deadline: AbortSignal): Promise<[status: number, body: string]> {
    const address = new URL(url, location.href);
    address.searchParams.set(cursor ? "since" : "recent", cursor);
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(address, { headers, signal: deadline });
    return [response.status, response.ok ? await response.text() : ""];
  }

  async function ask(): Promise<Changes | undefined> {
    const tokenIsNew = !token;
    if (tokenIsNew) {
      await attempt(
        renewToken,
        "getToken gave no token in 15 s. Check that it returns the JWT alone, as a string.",
      );
    }
    if (signal.aborted) return undefined;
    const [status, body] = await attempt(
      request,
      "The change feed did not answer. Check the network, url, and that " +
        `FEED_ALLOWED_ORIGINS holds ${location.origin}.`,
    );
    if (status === 401 && !tokenIsNew) {
      token = undefined;
      return ask();
    }
    const changes = parseChanges(body);
    if (!changes) throw new Error(`The change feed answered ${status}. ${fixFor(status)}`);
    return changes;
  }

  async function poll(): Promise<void> {
    if (busy) return;
    clearTimeout(timer);
    if (document.hidden) return;
    busy = true;
    const changes = await ask().catch((error: Error) => {
      // A proxy can refuse a bad token with any status, or none, so no failure keeps its token.
      token = undefined;
      void report(error);
    });
    busy = false;
    if (signal.aborted) return;

    if (!cursor) missed = failures > 0 || Date.now() - startedAt > QUICK_START_MS;
    failures = changes && !changes.degraded ? 0 : failures + 1;
    const waitMs =
      Math.min(INTERVAL_MS * 2 ** failures, MAX_INTERVAL_MS) * (0.9 + Math.random() / 5);
    timer = setTimeout(poll, changes?.more ? 0 : waitMs);
    if (changes?.degraded) {
      void report(new Error("The change feed's store is failing. Check the site's logs."));
    }
    if (!changes?.cursor) return;

    cursor = changes.cursor;
    if (changes.entities.length > 0) void notify("onChange", () => onChange(changes.entities));
    if (missed || changes.expired) {
      missed = false;
      void notify("onExpired", onExpired);
    }
  }

  document.addEventListener("visibilitychange", poll, { signal });
  for (const event of ["focus", "online"]) window.addEventListener(event, poll, { signal });
  void poll();

  return () => {
    stop.abort();
    clearTimeout(timer);
  };
}

/** Fails with `problem` if the step throws or times out. Its own error could quote the token. */
function attempt<T>(step: (deadline: AbortSignal) => Promise<T>, problem: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error(problem));
    const deadline = AbortSignal.timeout(TIMEOUT_MS);
    deadline.addEventListener("abort", fail);
    step(deadline).then(resolve, fail);
  });
}

function parseChanges(body: string): Changes | undefined {
  try {
    const changes: Changes = JSON.parse(body);
    const hasCursor = typeof changes.cursor === "string" && (changes.cursor || changes.degraded);
    const hasEntities = changes.entities.every((entity) => typeof entity === "string");
    return hasCursor && hasEntities ? changes : undefined;
  } catch {
    return undefined;
  }
}

function fixFor(status: number): string {
  if (status === 401) return "Sign the token with the site's FEED_SECRET, a future exp and repos.";
  if (status === 404) return "Check url, and that the site has FEED_SECRET set.";
  if (status >= 500) return "Check the site's logs.";
  return "Check that url is the site's /changes, with no sign-in page before it.";
}
