import type { MarkBody } from "../store/marks.ts";
import { DAY, HOUR, startOf } from "../time.ts";
import type { Hour, Ledger } from "./ledger.ts";

export const WEEK = 7 * DAY;

const emptyHour = (at: number): Hour => ({
  at,
  deliveries: 0,
  dispatches: 0,
  dryRuns: 0,
  refreshes: 0,
  waitedMs: 0,
  succeeded: 0,
  failed: 0,
  cancelled: 0,
});

/** The totals of the hour that holds this time, to be added to. */
export function hourOf({ hours }: Ledger, at: number): Hour {
  const startAt = startOf(HOUR, at);
  const index = hours.findLastIndex((hour) => hour.at <= startAt);
  const known = hours[index];
  if (known?.at === startAt) return known;
  const hour = emptyHour(startAt);
  hours.splice(index + 1, 0, hour);
  return hour;
}

/**
 * A mark shows only its last write, so each carries the running total of the instance that wrote
 * it. Instances that share a mark hide each other's writes, which makes the count a lower bound.
 */
export function countDeliveries(ledger: Ledger, body: MarkBody, now: number): void {
  if (!body.tally) return;
  const [instance, count] = body.tally;
  const counted = ledger.tallies.get(instance)?.count ?? 0;
  ledger.tallies.set(instance, { count: Math.max(count, counted), heardAt: now });
  if (count <= counted) return;
  const hour = hourOf(ledger, Math.min(body.lastEventAt, now));
  if (hour.deliveries !== undefined) hour.deliveries += count - counted;
}
