import { isChosen } from "../config/events.ts";
import type { SiteSettings } from "../config/site-settings.ts";
import { branchKey, commitKey, type Key, pullKey } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { type Effect, type Mark, UNSCREENED } from "../store/marks.ts";
import { MINUTE } from "../time.ts";
import { type Delivered, eventsOf } from "./apply.ts";
import { change, type Ledger } from "./ledger.ts";
import { currentName, learnRepository } from "./repositories.ts";
import { TICK_JITTER_MS } from "./timing.ts";
import { countDeliveries } from "./totals.ts";

/** A mark shows only the last of its events. The first may have come just after the last tick. */
const UNSEEN_FOR_MS = MINUTE - TICK_JITTER_MS;
/** An event that no tick has seen for this long is part of a backlog. */
const BACKLOG_AFTER_MS = 2 * MINUTE;
const FAILED_SHA_LENGTH = 12;
/** These are stamped like a push, and leave the head where it is. */
const DRAFT_ACTIONS = ["converted_to_draft", "ready_for_review"];

interface Fold {
  ledger: Ledger;
  settings: SiteSettings;
  now: number;
  lines: LogLine[];
}

/** Folds marks into the ledger, in place. Returns the lines to log once that is committed. */
export function fold(
  ledger: Ledger,
  unseen: readonly Mark[],
  settings: SiteSettings,
  now: number,
): LogLine[] {
  const folding: Fold = { ledger, settings, now, lines: [] };
  // A mark that another tick has folded since we chose to read it is left to that tick's word.
  const fresh = unseen
    .filter(({ key, replaces }) => ledger.seen.get(key) === replaces)
    .sort((a, b) => a.body.lastEventAt - b.body.lastEventAt);
  for (const mark of fresh) {
    ledger.seen.set(mark.key, mark.etag);
    learnRepository(ledger, mark, now);
    countDeliveries(ledger, mark.body, now);
  }
  const marks = fresh.map((mark) => {
    const repo = currentName(ledger, mark.name.repo);
    return { ...mark, name: { ...mark.name, repo, effect: effectOf(folding, mark, repo) } };
  });
  // Heads first, so that CI finds its pull request whichever arrived first.
  for (const mark of marks) learnHead(folding, mark);
  for (const mark of marks) foldEvent(folding, mark);
  return folding.lines;
}

/** Settles what the webhook could not: it had no valid DISPATCH_EVENTS, and knows of no rename. */
function effectOf({ ledger, settings }: Fold, { name, body }: Mark, repo: string): Effect {
  const { events, dispatch } = settings;
  const isUnscreened = name.variant?.startsWith(UNSCREENED);
  if (isUnscreened && events && !isChosen(events, body.event, body.action)) return "head-only";
  const home = body.onDispatchRef && dispatch?.repository;
  if (!home || currentName(ledger, home) !== repo) return name.effect;
  if (body.event === "status" || name.effect === "head-only") return "head-only";
  return name.effect === "failed" ? "fork-failed" : "fork-passed";
}

const keysOf = ({ name: { repo, topic, ids } }: Mark): Key[] =>
  topic === "repo" ? [branchKey(repo)] : ids.map((number) => pullKey(repo, number));

function learnHead({ ledger, settings, now, lines }: Fold, mark: Mark): void {
  const { repo, sha, changedAt, bot } = mark.name;
  const { head, branch, before, action = "", event } = mark.body;
  const [key] = keysOf(mark);
  if (!key || !head || (!sha && !settings.dispatch?.ignoreDrafts)) return;
  if (ledger.heads.learnState(key, { ...head, branch }, now) && settings.dispatch?.ignoreDrafts) {
    change(ledger, key, { type: "made-ready", at: Math.min(mark.body.lastEventAt, now) });
  }
  if (!sha) return;
  const moves = changedAt !== undefined && !head.closed && !DRAFT_ACTIONS.includes(action);
  if (ledger.heads.learnCommit(key, { sha, at: head.at, moves, before }, now)) {
    change(ledger, key, { type: "head-moved" });
  }
  // A person's push ends a loop's count, even if it is not among the events that start a run.
  if (moves && bot === undefined) ledger.loops.delete(key);

  const commit = commitKey(repo, sha);
  const orphan = ledger.entries.pending.get(commit);
  if (!orphan || event === "push" || ledger.heads.isSuperseded(key, sha)) return;
  ledger.entries.delete(commit);
  change(ledger, key, eventsOf(orphan));
  lines.push({ type: "join", key, commit, id: orphan.deliveryId });
}

function foldEvent(folding: Fold, mark: Mark): void {
  const { ledger, now, lines } = folding;
  const { topic, effect, bot } = mark.name;
  if (effect === "head-only" && topic !== "checks") return;
  // Reviews and statuses do not say which App made them. Only the tick knows our App's login.
  if (bot !== undefined && bot === ledger.appSlug && effect !== "change") {
    const reason = "it was made through the dispatching App";
    lines.push({ type: "skip", key: keysOf(mark)[0], id: mark.body.deliveryId, reason });
  } else if (topic === "checks") {
    foldChecks(folding, mark);
  } else {
    const cause = bot === undefined ? "person" : "bot";
    const event = deliveryOf(mark, { cause, bot, urgent: true }, now);
    for (const key of keysOf(mark)) {
      change(ledger, key, event);
      if (cause === "person") ledger.loops.delete(key);
    }
  }
}

/** The pull requests that CI is about, and the bare commit where it may be another's too. */
function keysOfChecks({ ledger: { heads }, settings, lines }: Fold, mark: Mark): Key[] {
  const { repo, sha = "", effect } = mark.name;
  const { deliveryId: id, event, branch } = mark.body;
  const commit = commitKey(repo, sha);
  const forksOnly = effect.startsWith("fork-");
  const listed = forksOnly ? [] : keysOf(mark);
  // GitHub lists every open pull request but a fork's. With no list, there is only the commit.
  const byCommitAlone = !forksOnly && listed.length === 0;
  const joined = heads
    .pullsOf(repo, sha)
    .filter((key) => !listed.includes(key) && (byCommitAlone || heads.isOpenForkHead(key, sha)));
  for (const key of joined) lines.push({ type: "join", key, commit, id });

  // One pull request's earlier head can be the head of another, of which we have not heard.
  const accountsFor = (key: Key): boolean => {
    const theirs = heads.get(key)?.branch;
    const isOtherBranch = event === "status" || (branch && theirs && branch !== theirs);
    const isHeldDraft = settings.dispatch?.ignoreDrafts && heads.get(key)?.draft;
    return !isOtherBranch || isHeldDraft === true || !heads.isSuperseded(key, sha);
  };
  return [...listed, ...joined, ...(byCommitAlone && !joined.some(accountsFor) ? [commit] : [])];
}

function foldChecks(folding: Fold, mark: Mark): void {
  const { ledger, settings, now, lines } = folding;
  const { repo, sha, effect, bot } = mark.name;
  const at = Math.min(mark.body.lastEventAt, now);
  for (const key of keysOfChecks(folding, mark)) {
    if (effect === "head-only") {
      // It starts nothing, but it may be the suite that a hold is waiting for.
      change(ledger, key, { type: "suite-ended", at });
      continue;
    }
    if (sha && settings.dispatch?.waitForChecks && ledger.heads.isSuperseded(key, sha)) {
      const reason = `${sha} is no longer the head`;
      lines.push({ type: "skip", key, id: mark.body.deliveryId, reason });
      continue;
    }
    const isBareCommit = key === commitKey(repo, sha ?? "");
    if (settings.dispatch?.needsSha && !isBareCommit) learnFromChecks(folding, key, mark);
    const shortSha = sha?.slice(0, FAILED_SHA_LENGTH) ?? "";
    const counted = ledger.entries.get(key)?.failedSha?.slice(0, FAILED_SHA_LENGTH);
    const isFirstFailure = effect.endsWith("failed") && counted !== shortSha;
    const facts: Facts = {
      cause: effect.startsWith("fork-") ? "maybe-own-run" : "ci",
      bot: isBareCommit ? mark.body.pusher : (bot ?? mark.body.pusher),
      urgent: isFirstFailure,
      failedSha: isFirstFailure ? shortSha : undefined,
      ci: { sha, at },
    };
    change(ledger, key, deliveryOf(mark, facts, now));
  }
}

/** CI of an unknown commit suggests a push that we missed, which `{{sha}}` must not pass over. */
function learnFromChecks({ ledger: { heads }, now }: Fold, key: Key, { name, body }: Mark): void {
  const { sha } = name;
  // As the only commit known it would pass for the head, so then the payload must say that it is.
  if (!sha || heads.knows(key, sha) || (!heads.currentOf(key) && !body.namesHead)) return;
  heads.learnCommit(key, { sha, at: heads.get(key)?.movedAt ?? 0, moves: false }, now);
}

type Facts = Pick<Delivered, "cause" | "bot" | "urgent" | "failedSha" | "ci">;

/** An event from the future counts as now, so that no clock can put it off. */
function deliveryOf({ body }: Mark, facts: Facts, now: number): Delivered {
  const at = Math.min(body.lastEventAt, now);
  return {
    type: "delivered",
    at,
    event: body.event,
    deliveryId: body.deliveryId,
    firstEventAt: at,
    maxWaitFromAt: Math.min(at, now - UNSEEN_FOR_MS),
    backlog: now - at > BACKLOG_AFTER_MS,
    ...facts,
  };
}
