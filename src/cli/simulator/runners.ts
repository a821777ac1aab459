import { SECOND } from "../../time.ts";

const QUEUE_MS = 5 * SECOND;
const RUN_MS = 50 * SECOND;

/** A model of GitHub's runners. A concurrency group keeps one running and one waiting run; a newcomer cancels the waiting one. */
export class Runners {
  /** When each run starts. A run's id is its index. */
  readonly startsAt: number[] = [];
  cancelled = 0;
  /** For each group's latest run: when it stops waiting for the one before, and when it ends. */
  readonly #groups = new Map<string, { freedAt: number; endsAt: number }>();

  /** Returns the run's id. Each group's runs must be added in time order. */
  add(group: string, at: number): number {
    const last = this.#groups.get(group) ?? { freedAt: at, endsAt: at };
    const replacesLast = last.freedAt > at;
    if (replacesLast) this.cancelled += 1;
    const freedAt = replacesLast ? last.freedAt : Math.max(at, last.endsAt);
    this.#groups.set(group, { freedAt, endsAt: freedAt + QUEUE_MS + RUN_MS });
    return this.startsAt.push(freedAt + QUEUE_MS) - 1;
  }
}

/** What a policy did with the traffic, and the work that it took. */
export interface Replay {
  runners: Runners;
  /** When each key was dispatched, in order. */
  refreshes: Map<string, number[]>;
  /** Ticks that had something to do. Unset for a policy that needs no schedule. */
  busyTicks?: number | undefined;
  lookUps: number;
  /** Store time per delivery. */
  storeMs: number;
}
