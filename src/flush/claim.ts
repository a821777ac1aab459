import type { DispatchSettings } from "../config/dispatch.ts";
import { inScope } from "../keys.ts";
import { MINUTE, SECOND } from "../time.ts";
import type { Ledger } from "./ledger.ts";
import { chooseDue, type Due } from "./policy.ts";

/** Longer than a tick can live, and over before the next one. */
const LEASE_MS = 45 * SECOND;

export interface Claim {
  id: string;
  due: Due[];
  /** How many dispatches the tick may send. */
  allowance: number;
}

/** A lease that ends implausibly late was written by a clock that is wrong, and binds nobody. */
export const isLeased = ({ lease }: Ledger, now: number): boolean =>
  lease !== undefined && now < lease.untilAt && lease.untilAt < now + 5 * MINUTE;

/** Applies the flushes that operators asked for. It runs after the fold, so that they cover the latest events. */
export function applyFlushes(ledger: Ledger, now: number): boolean {
  if (ledger.flushes.length === 0) return false;
  for (const [key, { wait }] of ledger.pending) {
    if (ledger.flushes.some((scope) => inScope(key, scope))) wait.flushedAt = now;
  }
  ledger.flushes = [];
  return true;
}

/** By the clock on the wall, or too close for two ticks of the schedule, even when the first came late. */
const isSameMinute = (a: number, b: number): boolean =>
  Math.floor(a / MINUTE) === Math.floor(b / MINUTE) || Math.abs(a - b) < 40 * SECOND;

/** Takes the lease and reserves the minute's dispatches, if anything is due and may be sent. */
export function claimDue(
  ledger: Ledger,
  id: string,
  settings: DispatchSettings,
  now: number,
): Claim | undefined {
  if (ledger.rateLimit && now < ledger.rateLimit.untilAt) return undefined;
  const used = isSameMinute(ledger.budget.claimedAt, now) ? ledger.budget.used : 0;
  const due = chooseDue(ledger, settings, now);
  const allowance = Math.min(due.length, settings.maxPerMinute - used);
  if (allowance <= 0) return undefined;
  ledger.lease = { id, untilAt: now + LEASE_MS };
  ledger.budget = { claimedAt: now, used: used + allowance };
  return { id, due, allowance };
}
