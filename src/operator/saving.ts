import type { Hour } from "../queue/ledger.ts";
import { duration, HOUR, isoTime, startOf } from "../time.ts";
import { counted, figure } from "../words.ts";

/** What went in and came out in a stretch of time. */
export interface Totals {
  /** The start of the stretch. */
  at: string;
  /** Deliveries that were promised a run. It is a lower bound. */
  deliveries: number;
  runs: number;
  /** Runs, and dispatches that a dry run only logged. */
  dispatches: number;
  succeeded: number;
  failed: number;
  cancelled: number;
  /** From a refresh's first event to its dispatch. */
  meanWaitMs: number | null;
  /** Part of the stretch is from a release that did not count deliveries. */
  partial: boolean;
}

export interface Saving {
  day: Totals;
  week: Totals;
  /** The last 24 hours and the last 7 days, oldest first. */
  hours: Totals[];
  days: Totals[];
}

function totalsOf(all: Hour[], fromAt: number, hourCount: number): Totals {
  const hours = all.filter(({ at }) => at >= fromAt && at < fromAt + hourCount * HOUR);
  const sum = (field: keyof Hour): number =>
    hours.reduce((total, hour) => total + (hour[field] ?? 0), 0);
  return {
    at: isoTime(fromAt),
    deliveries: sum("deliveries"),
    runs: sum("dispatches") - sum("dryRuns"),
    dispatches: sum("dispatches"),
    succeeded: sum("succeeded"),
    failed: sum("failed"),
    cancelled: sum("cancelled"),
    meanWaitMs: sum("refreshes") > 0 ? Math.round(sum("waitedMs") / sum("refreshes")) : null,
    partial: hours.some(({ deliveries }) => deliveries === undefined),
  };
}

export function savingOf(hours: Hour[], now: number): Saving {
  const endAt = startOf(HOUR, now) + HOUR;
  const stretch = (hourCount: number, back: number): Totals =>
    totalsOf(hours, endAt - back * hourCount * HOUR, hourCount);
  const series = (count: number, hourCount: number): Totals[] =>
    Array.from({ length: count }, (_, index) => stretch(hourCount, count - index));
  return {
    day: stretch(24, 1),
    week: stretch(7 * 24, 1),
    hours: series(24, 1),
    days: series(7, 24),
  };
}

/** The saving in a sentence or three. Runs that are still owed to `waiting` entries are none. */
export function describeSaving(period: string, totals: Totals, waiting: number): string {
  const { deliveries, runs, dispatches, succeeded, failed, cancelled, meanWaitMs } = totals;
  if (deliveries + dispatches === 0) return `In the last ${period}, nothing was counted in or out.`;
  const dryRuns = dispatches > runs ? ` and ${counted(dispatches - runs, "dry run")}` : "";
  const needed = dispatches + waiting;
  const isFewer = !totals.partial && dispatches > 0 && needed < deliveries;
  const fewer = isFewer ? `, ${Math.floor(100 - (100 * needed) / deliveries)}% fewer` : "";
  const others = runs - succeeded - failed - cancelled;
  const results = [
    succeeded > 0 && `${figure(succeeded)} succeeded`,
    failed > 0 && `${figure(failed)} failed`,
    cancelled > 0 && `${figure(cancelled)} cancelled`,
    others > 0 && `${figure(others)} under way, skipped or unknown`,
  ].filter(Boolean);
  return [
    `In the last ${period}, at least ${counted(deliveries, "delivery", "deliveries")} became`,
    `${counted(runs, "run")}${dryRuns}${fewer}${results.length > 0 ? ":" : "."}`,
    results.length > 0 && `${results.join(", ")}.`,
    meanWaitMs !== null && `A refresh went out after ${duration(meanWaitMs)} on average.`,
    totals.partial && "Deliveries from before the upgrade were not counted.",
  ]
    .filter(Boolean)
    .join(" ");
}
