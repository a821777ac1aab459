import { DAY, HOUR } from "../time.ts";
import type { Ledger } from "./ledger.ts";

/** Above an hour's dispatches at the default rate, which is as far back as back-pressure looks. */
const MAX_SETTLED = 4000;
const MAX_PULLS = 20_000;
/** GitHub lets a run be approved or run again for 30 days, and its suite must still find its pull request. */
const OPEN_PULL_KEPT_MS = 30 * DAY;

/** Forgets old records once a day, and sooner when there are a quarter too many. It never touches what is pending. */
export function tidy(ledger: Ledger, now: number): boolean {
  const crowded =
    ledger.settled.size > 1.25 * MAX_SETTLED || ledger.heads.pulls.size > 1.25 * MAX_PULLS;
  if (!crowded && Math.abs(now - ledger.tidiedAt) < DAY) return false;
  ledger.tidiedAt = now;
  expire(
    ledger.settled,
    now,
    MAX_SETTLED,
    (entry) => (entry.lastSent?.at ?? entry.lastEventAt) + DAY,
  );
  expire(
    ledger.heads.pulls,
    now,
    MAX_PULLS,
    (pull) => pull.seenAt + (pull.closed ? DAY : OPEN_PULL_KEPT_MS),
  );
  expire(ledger.batches, now, MAX_SETTLED, (sent) => sent.at + HOUR);
  return true;
}

/** Drops what has expired, and then whatever would expire soonest until `most` are left. */
function expire<T>(
  records: Map<string, T>,
  now: number,
  most: number,
  expiresAt: (record: T) => number,
): void {
  const times = records.size > most ? Float64Array.from(records.values(), expiresAt).sort() : [];
  const cutAt = Math.max(now, times.at(-most - 1) ?? now);
  records.forEach((record, key) => {
    if (expiresAt(record) <= cutAt) records.delete(key);
  });
}
