import { DAY, HOUR, MINUTE } from "../time.ts";

/** Assumed, not measured on the live services. */
export const LATENCY_MS = { read: 25, list: 60, write: 60, lookUp: 150, dispatch: 300 };

/** Netlify's prices: 10 credits a GB-hour, for functions of 1 GB, and 2 for 10,000 requests. */
export const creditsFor = (calls: number, totalMs: number): number =>
  (calls * 2) / 10_000 + (totalMs * 10) / HOUR;

export const MONTH_MS = 30 * DAY;
/** Starting up, verifying and parsing. */
const OVERHEAD_MS = 10;
const IDLE_TICK_MS = LATENCY_MS.list + LATENCY_MS.write;
/** Reading the ledger and the marks, and two commits. */
const BUSY_TICK_EXTRA_MS = 2 * LATENCY_MS.read + 2 * LATENCY_MS.write;
/** The gate, the ledger, two commits and a look for new marks. */
const WAKE_MS = LATENCY_MS.read + 3 * LATENCY_MS.write + LATENCY_MS.list;

export interface Work {
  spanMs: number;
  deliveries: number;
  /** Store time per delivery. */
  storeMs: number;
  /** Ticks that had something to do. Unset for a policy that needs no schedule. */
  busyTicks?: number | undefined;
  wakes: number;
  runs: number;
  lookUps: number;
}

/** The credits of a month at this rate. */
export function monthlyCredits(work: Work): number {
  const { spanMs, deliveries, storeMs, busyTicks, wakes, runs, lookUps } = work;
  const ticks = busyTicks === undefined ? 0 : spanMs / MINUTE;
  const totalMs =
    deliveries * (OVERHEAD_MS + storeMs) +
    ticks * (OVERHEAD_MS + IDLE_TICK_MS) +
    (busyTicks ?? 0) * BUSY_TICK_EXTRA_MS +
    wakes * WAKE_MS +
    runs * LATENCY_MS.dispatch +
    lookUps * LATENCY_MS.lookUp;
  return (creditsFor(deliveries + ticks, totalMs) * MONTH_MS) / spanMs;
}
