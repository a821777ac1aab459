import * as v from "valibot";
import { Table, tableOf } from "../store/table.ts";
import { HOUR, MINUTE } from "../time.ts";
import { type Attempt, hasSucceeded } from "./deliveries.ts";

// Which deliveries have never succeeded, and when to ask for each. It does no I/O.

const SHORTEST_WAIT_MS = 9 * MINUTE;
/** The wait before each try after the first, unless the hook is seen to work sooner. */
const WAITS_MS = [SHORTEST_WAIT_MS, HOUR, 6 * HOUR, 24 * HOUR];
const MAX_SUCCEEDED_KEPT = 5000;

const Delivery = v.object({
  /** The attempt to ask for. */
  id: v.string(),
  /** The latest failure's time on GitHub's clock, and its status. */
  at: v.number(),
  status: v.number(),
  tries: v.number(),
  askedAt: v.number(),
  /** It was given up, and has had one more try since, because the hook came back. */
  renewed: v.optional(v.boolean()),
});

export const Missed = v.object({
  /** By GUID. */
  deliveries: tableOf(Delivery),
  /** Redeliveries that succeeded, whose failed attempts a listing may have yet to reach. */
  succeeded: v.array(v.string()),
  /** On GitHub's clock: the latest success, and the latest redelivery that the hook failed. */
  successAt: v.number(),
  failedAgainAt: v.number(),
  /** When we last asked for anything. */
  askedAt: v.number(),
  /** How many that we asked for have arrived. */
  recovered: v.number(),
});

export type Missed = v.InferOutput<typeof Missed>;
export type Delivery = v.InferOutput<typeof Delivery>;

export const noneMissed = (): Missed => ({
  deliveries: new Table(),
  succeeded: [],
  successAt: 0,
  failedAgainAt: 0,
  askedAt: 0,
  recovered: 0,
});

/** The webhook gives these for what is wrong with the delivery itself. */
const isMalformed = (status: number): boolean => status === 400 || status === 413;
/** A 401 is neither: it may be a wrong secret on the site, or on that one delivery. */
const isOutage = (status: number): boolean => !isMalformed(status) && status !== 401;

export const isGivenUp = ({ tries }: Delivery): boolean => tries > WAITS_MS.length;

/** Takes in a page of attempts. Pages come newest first, so a success precedes what it mended. */
export function noteAttempts(missed: Missed, attempts: Attempt[]): void {
  const { deliveries } = missed;
  const succeeded = new Set(missed.succeeded);
  for (const attempt of attempts) {
    const { guid, id, redelivery, status_code: status } = attempt;
    const at = Date.parse(attempt.delivered_at);
    const known = deliveries.get(guid);
    if (hasSucceeded(attempt)) {
      missed.successAt = Math.max(missed.successAt, at);
      if (redelivery !== false) succeeded.add(guid);
      if (known?.askedAt) missed.recovered += 1;
      deliveries.delete(guid);
    } else if (!succeeded.has(guid) && at > (known?.at ?? 0)) {
      if (redelivery && !isMalformed(status)) {
        missed.failedAgainAt = Math.max(missed.failedAgainAt, at);
      }
      deliveries.set(guid, { id, tries: 0, askedAt: 0, ...known, at, status });
    }
  }
  missed.succeeded = [...succeeded].slice(-MAX_SUCCEEDED_KEPT);
  for (const delivery of deliveries.values()) {
    const mayWorkNow = !isMalformed(delivery.status) && missed.successAt > delivery.at;
    if (isGivenUp(delivery) && mayWorkNow && !delivery.renewed) {
      Object.assign(delivery, { tries: WAITS_MS.length, renewed: true });
    }
  }
}

/** What we last asked for failed too, and nothing has succeeded since. */
export const isHookDown = ({ failedAgainAt, successAt }: Missed): boolean =>
  failedAgainAt > successAt;

/** Asking during an outage tests the hook, and says nothing about the delivery. */
const isProbe = (missed: Missed, { status }: Delivery): boolean =>
  isHookDown(missed) && isOutage(status);

/** What to ask for now, oldest first. While the hook is down, one now and then is enough. */
export function toAskFor(missed: Missed, now: number): Delivery[] {
  function isDue(delivery: Delivery): boolean {
    const isHopeful = isProbe(missed, delivery) || missed.successAt > delivery.at;
    const waitMs = (isHopeful ? undefined : WAITS_MS[delivery.tries - 1]) ?? SHORTEST_WAIT_MS;
    return !isGivenUp(delivery) && now - delivery.askedAt >= waitMs;
  }
  const due = [...missed.deliveries.values()]
    .filter(isDue)
    .sort((a, b) => a.askedAt - b.askedAt || a.at - b.at);
  if (!isHookDown(missed)) return due;
  return now - missed.askedAt >= SHORTEST_WAIT_MS ? due.slice(0, 1) : [];
}

/** A request that GitHub did not answer puts the delivery back, and uses up no try. */
export function noteAsked(missed: Missed, delivery: Delivery, answered: boolean, at: number): void {
  if (answered && !isProbe(missed, delivery)) delivery.tries += 1;
  delivery.askedAt = at;
  missed.askedAt = at;
}

/** Tries under another webhook secret do not count. */
export function startOver(missed: Missed): void {
  for (const delivery of missed.deliveries.values()) delivery.tries = 0;
  missed.failedAgainAt = 0;
}
