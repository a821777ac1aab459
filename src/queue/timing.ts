import { HOUR, MINUTE, SECOND } from "../time.ts";

/** Ticks are never exactly a minute apart. A wait ends this much early, so as to slip by none. */
export const TICK_JITTER_MS = 5 * SECOND;
/** The longest wait for checks. */
export const HOLD_MS = 30 * MINUTE;
/** The longest wait behind a run that has not started. */
export const RUNNER_WAIT_MS = HOUR;

/** 1, 2, 4, 8 and 16 minutes, then 30. */
export const backOffMs = (step: number): number =>
  Math.min(2 ** (step - 1), 30) * MINUTE - TICK_JITTER_MS;
