import { SECOND } from "../time.ts";
import {
  CAUSES,
  type Cause,
  type Delay,
  type DropReason,
  type Entry,
  type Failure,
  isPending,
  type PendingEntry,
  type Sent,
  type Wait,
} from "./entry.ts";
import { backOffMs, HOLD_MS } from "./timing.ts";

/** How often a cancelled run is sent again. */
export const MAX_REPEATS = 3;
/** A suite's delivery can arrive before the API shows that it has ended. */
const API_LAG_MS = 10 * SECOND;
const WITNESSED_KEPT = 6;

export interface Delivered
  extends Pick<Entry, "event" | "deliveryId" | "failedSha">,
    Pick<Wait, "firstEventAt" | "maxWaitFromAt" | "cause" | "bot" | "ci" | "backlog"> {
  type: "delivered";
  at: number;
  urgent: boolean;
}

/** Everything that can happen to an entry. Times are on our clock unless named `githubAt`. */
export type Change =
  | Delivered
  | { type: "forced"; at: number }
  | { type: "unforced" }
  | { type: "dropped"; reason: DropReason }
  | { type: "head-moved" }
  | { type: "draft-unknown" }
  | { type: "made-ready"; at: number }
  | { type: "suite-ended"; at: number }
  | { type: "found-due"; sinceAt: number | undefined }
  | { type: "checks-read"; at: number; running: boolean }
  | { type: "dispatched"; sent: Sent }
  | { type: "failed"; at: number; failure: Pick<Failure, "outcome" | "status" | "error"> }
  | { type: "witnessed"; githubAt: number }
  | { type: "run-waiting"; at: number; untilAt: number }
  | { type: "run-started"; githubAt: number | undefined }
  | { type: "ran-on-head" }
  | { type: "run-ended"; at: number; conclusion: string };

/** What an entry is before anything has happened to it. */
export const BLANK: Entry = { event: "", deliveryId: "", lastEventAt: 0, lastDispatchAt: 0 };

/** The only place where an entry changes. It leaves its argument as it was. */
export function apply(entry: Entry, change: Change): Entry {
  switch (change.type) {
    case "delivered":
      return delivered(entry, change);
    case "forced":
      return forced(entry, change.at);
    case "dropped":
      return { ...coveredThrough(entry, entry.lastEventAt), dropped: change.reason };
    case "head-moved":
      return { ...entry, failedSha: undefined };
    case "ran-on-head":
      return { ...entry, sent: entry.sent && { ...entry.sent, ranOnHead: true } };
    case "run-ended":
      return runEnded(entry, change.conclusion, change.at);
    default:
      return isPending(entry) ? applyToPending(entry, change) : entry;
  }
}

function applyToPending(entry: PendingEntry, change: Change): Entry {
  const { wait } = entry;
  switch (change.type) {
    case "unforced":
      return withWait(entry, { forcedAt: undefined });
    case "draft-unknown":
      return withWait(entry, { draftUnknown: true });
    case "made-ready":
      return withWait(entry, { firstEventAt: change.at, maxWaitFromAt: change.at });
    case "found-due":
      return withWait(entry, { dueSinceAt: change.sinceAt });
    case "suite-ended":
      if (wait.delay?.reason !== "hold") return entry;
      return withWait(entry, { ci: { ...wait.ci, at: change.at }, delay: afterEvent(wait.delay) });
    case "checks-read":
      return checksRead(entry, change.running, change.at);
    case "dispatched": {
      const repeats = wait.cause === "cancelled-run" ? (entry.sent?.repeats ?? 0) + 1 : undefined;
      return { ...coveredThrough(entry, entry.lastEventAt), sent: { ...change.sent, repeats } };
    }
    case "failed": {
      const attempts = (wait.failure?.attempts ?? 0) + 1;
      const sinceAt = wait.failure?.sinceAt ?? change.at;
      const untilAt = change.at + backOffMs(attempts);
      return withWait(delayed(entry, { reason: "retry", sinceAt, untilAt }), {
        failure: { ...change.failure, sinceAt, attempts },
        forcedAt: undefined,
      });
    }
    case "witnessed":
      return witnessed(entry, change.githubAt);
    case "run-waiting":
      return delayed(entry, renewed(wait, "runner", change.at, change.untilAt));
    case "run-started":
      return runStarted(entry, change.githubAt);
    default:
      return entry;
  }
}

const withWait = (entry: PendingEntry, fields: Partial<Wait>): PendingEntry => ({
  ...entry,
  wait: { ...entry.wait, ...fields },
});

const delayed = (entry: PendingEntry, delay: Delay): PendingEntry =>
  withWait(entry, { delay, dueSinceAt: undefined });

const renewed = ({ delay }: Wait, reason: Delay["reason"], at: number, untilAt: number): Delay => ({
  reason,
  sinceAt: delay?.reason === reason ? delay.sinceAt : at,
  untilAt,
});

/** A new event is a reason to ask GitHub again, but not to try a failing dispatch sooner. */
const afterEvent = (delay: Delay | undefined): Delay | undefined =>
  delay && delay.reason !== "retry" ? { ...delay, untilAt: 0 } : delay;

const isStronger = (cause: Cause, than: Cause): boolean =>
  CAUSES.indexOf(cause) > CAUSES.indexOf(than);

/** A suite names who pushed, and a status may name only the CI that set it. */
const botBehind = (before: Wait, { event, bot }: Delivered): string | undefined =>
  event === "status" ? (before.bot ?? bot) : (bot ?? before.bot);

/** Leaves the entry pending whatever the event's time, so that no clock can hide an event. */
function delivered(entry: Entry, event: Delivered): PendingEntry {
  const lastEventAt = Math.max(event.at, entry.lastEventAt + 1);
  const before = isPending(entry) ? entry.wait : undefined;
  const strongest = before && isStronger(before.cause, event.cause) ? before : event;
  const wait: Wait = {
    ...before,
    firstEventAt: Math.min(event.firstEventAt, before?.firstEventAt ?? event.at),
    maxWaitFromAt: Math.min(event.maxWaitFromAt, before?.maxWaitFromAt ?? event.at),
    cause: strongest.cause,
    bot: before?.cause === event.cause ? botBehind(before, event) : strongest.bot,
    urgentAt: event.urgent ? lastEventAt : (before?.urgentAt ?? 0),
    ci: event.ci ?? before?.ci,
    backlog: (event.backlog && (before ? before.backlog : true)) || undefined,
    delay:
      event.cause === "maybe-own-run" && before?.cause === "cancelled-run"
        ? before.delay
        : afterEvent(before?.delay),
  };
  return {
    event: event.event,
    deliveryId: event.deliveryId,
    lastEventAt,
    lastDispatchAt: entry.lastDispatchAt,
    failedSha: event.failedSha ?? entry.failedSha,
    wait,
    sent: entry.sent,
  };
}

/** A wait with no event behind it: an operator asked for it, or a run was cancelled. */
const waitFor = (cause: Cause, at: number): Wait => ({
  firstEventAt: at,
  maxWaitFromAt: at,
  cause,
  urgentAt: 0,
});

function forced(entry: Entry, at: number): PendingEntry {
  if (isPending(entry)) return withWait(entry, { forcedAt: at, cause: "person" });
  return {
    ...entry,
    // Workflows may check the trigger's name against those of GitHub's events.
    event: entry.event || "pull_request",
    lastEventAt: entry.lastEventAt || at,
    lastDispatchAt: 0,
    wait: { ...waitFor("person", at), forcedAt: at },
    dropped: undefined,
  };
}

function coveredThrough(entry: Entry, eventAt: number): Entry {
  if (eventAt >= entry.lastEventAt || !entry.wait) {
    return { ...entry, lastDispatchAt: entry.lastEventAt, wait: undefined };
  }
  const firstEventAt = Math.max(entry.wait.firstEventAt, eventAt);
  const wait = { ...entry.wait, firstEventAt, maxWaitFromAt: firstEventAt };
  return { ...entry, lastDispatchAt: Math.max(entry.lastDispatchAt, eventAt), wait };
}

function checksRead(entry: PendingEntry, running: boolean, at: number): PendingEntry {
  if (!running) return withWait(entry, { urgentAt: entry.lastEventAt, delay: undefined });
  const trustedFromAt = (entry.wait.ci?.at ?? 0) + API_LAG_MS;
  const delay = renewed(entry.wait, "hold", at, trustedFromAt);
  if (at >= trustedFromAt) delay.untilAt = delay.sinceAt + HOLD_MS;
  return delayed(entry, delay);
}

/** Keeps the earliest time for each event, and the latest event for each time. */
function witnessed(entry: PendingEntry, githubAt: number): PendingEntry {
  const pairs = entry.wait.witnessed ?? [];
  if (pairs.at(-1)?.[1] === entry.lastEventAt) return entry;
  const earlier = pairs.filter(([at]) => at < githubAt).slice(1 - WITNESSED_KEPT);
  return withWait(entry, { witnessed: [...earlier, [githubAt, entry.lastEventAt]] });
}

/** GitHub's times are whole seconds, so only a strictly later start is known to follow an event. */
function runStarted(entry: PendingEntry, githubAt: number | undefined): Entry {
  const { witnessed = [], delay } = entry.wait;
  const [, covered] = witnessed.findLast(([at]) => at < (githubAt ?? 0)) ?? [];
  const rest = withWait(entry, {
    witnessed: undefined,
    delay: delay?.reason === "runner" ? undefined : delay,
  });
  return covered === undefined ? rest : coveredThrough(rest, covered);
}

function runEnded(entry: Entry, conclusion: string, at: number): Entry {
  if (!entry.sent) return entry;
  const sha = entry.sent.ranOnHead ? entry.sent.sha : undefined;
  const ended = { ...entry, sent: { ...entry.sent, sha, conclusion } };
  if (conclusion !== "cancelled" || entry.dropped === "operator") return ended;

  // Whatever the run stood for is owed again, and has already waited for its checks.
  const owed = { ...ended, lastDispatchAt: 0, dropped: undefined };
  const urgentAt = entry.lastEventAt;
  if (isPending(entry) && entry.wait.cause !== "maybe-own-run") {
    return { ...owed, wait: { ...entry.wait, urgentAt, witnessed: undefined } };
  }
  const repeats = entry.sent.repeats ?? 0;
  if (repeats >= MAX_REPEATS) return ended;
  const delay: Delay = { reason: "cancelled", sinceAt: at, untilAt: at + backOffMs(repeats + 1) };
  return { ...owed, wait: { ...waitFor("cancelled-run", at), urgentAt, delay } };
}

/** What an entry waits with, as one event, so that another entry can take it over. */
export const eventsOf = ({ wait, ...entry }: PendingEntry): Delivered => ({
  ...wait,
  type: "delivered",
  at: entry.lastEventAt,
  event: entry.event,
  deliveryId: entry.deliveryId,
  failedSha: entry.failedSha,
  urgent: wait.urgentAt > entry.lastDispatchAt,
});
