import * as v from "valibot";
import { Table, tableOf } from "../store/table.ts";
import { HOUR, MINUTE } from "../time.ts";
import { type Attempt, hasSucceeded } from "./deliveries.ts";

// Which deliveries have never succeeded, and when to ask for each. It does no I/O.

/** The wait before each try after the first. They outlast a fault that takes a day to mend. */
const WAITS_MS = [9 * MINUTE, HOUR, 6 * HOUR, 24 * HOUR];
const MAX_SUCCEEDED_KEPT = 5000;

const Delivery = v.object({
  /** The attempt to ask for, and its time on GitHub's clock. */
  id: v.string(),
  at: v.number(),
  tries: v.number(),
  askedAt: v.number(),
  /** Another delivery has succeeded since it failed, so the hook itself is not at fault. */
  hookWorked: v.boolean(),
});

export const Missed = v.object({
  /** By GUID. */
  deliveries: tableOf(Delivery),
  /** Redeliveries that succeeded, whose failed attempts a listing may have yet to reach. */
  succeeded: v.array(v.string()),
  /** On GitHub's clock: the latest success of any delivery, and the latest failed redelivery. */
  successAt: v.number(),
  failedAgainAt: v.number(),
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
  recovered: 0,
});

/** Takes in a page of attempts. Pages come newest first, so a success precedes what it mended. */
export function noteAttempts(missed: Missed, attempts: Attempt[]): void {
  const { deliveries } = missed;
  const succeeded = new Set(missed.succeeded);
  for (const attempt of attempts) {
    const { guid, id, redelivery } = attempt;
    const at = Date.parse(attempt.delivered_at);
    if (hasSucceeded(attempt)) {
      missed.successAt = Math.max(missed.successAt, at);
      if (redelivery !== false) succeeded.add(guid);
      if (deliveries.get(guid)?.tries) missed.recovered += 1;
      deliveries.delete(guid);
    } else if (!succeeded.has(guid)) {
      if (redelivery) missed.failedAgainAt = Math.max(missed.failedAgainAt, at);
      if (!deliveries.has(guid)) {
        deliveries.set(guid, { id, at, tries: 0, askedAt: 0, hookWorked: false });
      }
    }
  }
  missed.succeeded = [...succeeded].slice(-MAX_SUCCEEDED_KEPT);
  // Tries that were made while the hook took nothing at all say nothing about the delivery.
  for (const delivery of deliveries.values()) {
    if (delivery.hookWorked || delivery.at > missed.successAt) continue;
    delivery.hookWorked = true;
    if (delivery.tries > 0 && missed.failedAgainAt > delivery.at) {
      Object.assign(delivery, { tries: 1, askedAt: 0 });
    }
  }
}

export const isGivenUp = ({ tries }: Delivery): boolean => tries > WAITS_MS.length;

/** Our last request failed too, and nothing has succeeded since. */
export const isHookDown = ({ failedAgainAt, successAt }: Missed): boolean =>
  failedAgainAt > successAt;

/** What to ask for now, oldest first. While the hook is down, one is enough to test it. */
export function toAskFor(missed: Missed, now: number): Delivery[] {
  const due = [...missed.deliveries.values()]
    .filter((each) => !isGivenUp(each) && now - each.askedAt >= (WAITS_MS[each.tries - 1] ?? 0))
    .sort((a, b) => a.tries - b.tries || a.at - b.at);
  return isHookDown(missed) ? due.slice(0, 1) : due;
}
