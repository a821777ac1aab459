import { SECOND } from "../time.ts";

/** Netlify ends a scheduled function after this long. Wakes and operators' ticks plan alike. */
export const LIFE_MS = 30 * SECOND;

export type Deadlines = ReturnType<typeof deadlinesFrom>;

/**
 * When each step of a tick gives up. A tick that starts late in its function gets less for each.
 */
export function deadlinesFrom(startAt: number, endAt = startAt + LIFE_MS) {
  const after = (seconds: number): number =>
    startAt + Math.floor(((endAt - startAt) * seconds * SECOND) / LIFE_MS);
  return {
    start: startAt,
    list: after(6),
    lastRead: after(10),
    read: after(12),
    claim: after(15),
    lastLookUp: after(14),
    lastDispatch: after(18),
    github: after(22),
    lastDelete: after(22),
    sweep: after(24),
    settle: after(27),
    heartbeat: after(28),
    end: endAt,
  };
}
