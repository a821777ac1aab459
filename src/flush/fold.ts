import type { SiteSettings } from "../config/site.ts";
import { commitKey, pullKey } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { MINUTE } from "../time.ts";
import type { Entry, PendingEntry, Wait } from "./entry.ts";
import { entryOf, type Ledger } from "./ledger.ts";
import { TICK_JITTER_MS } from "./policy.ts";
import type { Mark } from "./unseen.ts";

/** A mark shows only the last of its events. The first may have come just after the previous tick. */
const UNSEEN_FOR_MS = MINUTE - TICK_JITTER_MS;

type Cause = Pick<
  Entry,
  "repository" | "defaultBranch" | "event" | "deliveryId" | "lastEventAt" | "sha"
> &
  Pick<Wait, "news" | "bot" | "mayBeEcho">;

/** Folds marks into the ledger, in place. Returns the lines to log once that is committed. */
export function fold(
  ledger: Ledger,
  unseen: readonly Mark[],
  settings: SiteSettings,
  now: number,
): LogLine[] {
  const lines: LogLine[] = [];
  const marks: Mark[] = [];
  for (const mark of unseen) {
    const { key, name, body, etag, replaces } = mark;
    const admitted = body.unscreened ? settings.allowed?.(name.repo) : true;
    // Another tick got there first, or the allowlist that must screen the mark is still broken.
    if (ledger.seen.get(key) !== replaces || admitted === undefined) continue;
    ledger.seen.set(key, etag);
    if (admitted) marks.push(mark);
    else
      lines.push({
        type: "skip",
        id: body.deliveryId,
        reason: `${name.repo} is not in ALLOWED_REPOSITORIES`,
      });
  }
  marks.sort((a, b) => a.body.lastEventAt - b.body.lastEventAt);
  // Heads first, so that CI finds its pull request whichever arrived first.
  for (const mark of marks) learnHead(ledger, mark, now, lines);
  for (const mark of marks)
    foldEvent(ledger, mark, settings.dispatch?.waitForChecks ?? false, now, lines);
  return lines;
}

function foldEvent(
  ledger: Ledger,
  mark: Mark,
  waitForChecks: boolean,
  now: number,
  lines: LogLine[],
): void {
  const { repo, ids, topic, effect, bot } = mark.name;
  const keys = ids.map((number) => pullKey(repo, number));
  if (effect === "silent" && topic !== "checks") return;
  // Reviews and statuses do not say which App made them, so the webhook cannot tell. The tick knows the App's login.
  if (bot !== undefined && bot === ledger.appSlug && effect !== "change") {
    const reason = "it was made through the dispatching App";
    lines.push({ type: "skip", key: keys[0], id: mark.body.deliveryId, reason });
  } else if (topic === "checks") {
    foldChecks(ledger, mark, waitForChecks, now, lines);
  } else {
    for (const key of keys) raise(ledger, key, causeOf(mark, { news: true }), now);
  }
}

function learnHead(ledger: Ledger, { name, body }: Mark, now: number, lines: LogLine[]): void {
  const [number] = name.ids;
  if (!body.head || !name.sha || number === undefined) return;
  const key = pullKey(name.repo, number);
  const entry = entryOf(ledger, key);
  if (ledger.heads.learn(key, name.sha, body.head, now) && entry) entry.failedSha = undefined;

  const commit = commitKey(name.repo, name.sha);
  const orphan = ledger.pending.get(commit);
  if (!orphan) return;
  ledger.pending.delete(commit);
  const { wait } = raise(ledger, key, { ...orphan, ...orphan.wait }, now);
  wait.firstEventAt = Math.min(wait.firstEventAt, orphan.wait.firstEventAt);
  wait.sinceAt = Math.min(wait.sinceAt, orphan.wait.sinceAt);
  lines.push({ type: "join", key, commit, id: orphan.deliveryId });
}

function foldChecks(
  ledger: Ledger,
  mark: Mark,
  waitForChecks: boolean,
  now: number,
  lines: LogLine[],
): void {
  const { repo, ids, sha = "", effect } = mark.name;
  const { deliveryId: id } = mark.body;
  const forksOnly = effect.startsWith("fork-");
  const listed = forksOnly ? [] : ids.map((number) => pullKey(repo, number));
  // GitHub lists every open pull request but a fork's. With no list, the commit is all that there is to go by.
  const byCommitAlone = !forksOnly && listed.length === 0;
  const joined = ledger.heads
    .pullsOf(repo, sha)
    .filter(
      (key) => !listed.includes(key) && (byCommitAlone || ledger.heads.isOpenForkHead(key, sha)),
    );
  for (const key of joined) lines.push({ type: "join", key, commit: commitKey(repo, sha), id });

  for (const key of byCommitAlone && joined.length === 0
    ? [commitKey(repo, sha)]
    : [...listed, ...joined]) {
    if (effect === "silent") {
      // It starts nothing, but it may be the suite that a hold is waiting for.
      const hold = ledger.pending.get(key)?.wait.hold;
      if (hold) hold.through = 0;
      continue;
    }
    if (waitForChecks && ledger.heads.isSuperseded(key, sha)) {
      lines.push({ type: "skip", key, id, reason: `${sha} is no longer the head` });
      continue;
    }
    const firstFailure = effect.endsWith("failed") && entryOf(ledger, key)?.failedSha !== sha;
    const head = ledger.heads.currentOf(key) ?? mark.name.sha;
    const cause = causeOf(mark, { news: firstFailure, sha: head, mayBeEcho: forksOnly });
    const entry = raise(ledger, key, cause, now);
    if (firstFailure) entry.failedSha = sha;
  }
}

function causeOf(
  { name, body }: Mark,
  { news, sha, mayBeEcho }: Pick<Cause, "news" | "sha" | "mayBeEcho">,
): Cause {
  const { repository, defaultBranch, event, deliveryId, lastEventAt, context } = body;
  const bot = name.bot === undefined ? undefined : { login: `${name.bot}[bot]`, context };
  return { repository, defaultBranch, event, deliveryId, lastEventAt, sha, news, bot, mayBeEcho };
}

/** Leaves the key pending whatever the event's time, so that no clock can hide an event or put it off. */
function raise(ledger: Ledger, key: string, cause: Cause, now: number): PendingEntry {
  const at = Math.min(cause.lastEventAt, now);
  const { news, bot, mayBeEcho } = cause;
  const pending = ledger.pending.get(key);
  const before = pending ?? ledger.settled.get(key);
  const wait: Wait = pending?.wait ?? {
    firstEventAt: at,
    sinceAt: Math.min(at, now - UNSEEN_FOR_MS),
    news,
    bot,
    mayBeEcho,
  };
  wait.news ||= news;
  wait.bot &&= bot;
  wait.mayBeEcho &&= mayBeEcho;
  const [, number] = key.split("#");
  const entry: PendingEntry = {
    repository: cause.repository,
    defaultBranch: cause.defaultBranch,
    number: number ? Number(number) : undefined,
    sha: cause.sha ?? before?.sha,
    failedSha: before?.failedSha,
    event: cause.event,
    deliveryId: cause.deliveryId,
    lastEventAt: Math.max(at, (before?.lastEventAt ?? 0) + 1),
    lastDispatchAt: before?.lastDispatchAt ?? 0,
    lastSent: before?.lastSent,
    streak: before?.streak,
    wait,
  };
  ledger.settled.delete(key);
  ledger.pending.set(key, entry);
  return entry;
}
