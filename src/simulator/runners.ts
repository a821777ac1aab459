import type { Jobs, RunState } from "../github/runs.ts";
import { SECOND, startOf } from "../time.ts";

export const RUNNER_START_MS = 20 * SECOND;
export const RUN_MS = 10 * SECOND;

export interface ModelRun {
  id: number;
  /** When it was dispatched, and when the run before it in its group lets it go. */
  at: number;
  freedAt: number;
  startsAt: number;
  endsAt: number;
  cancelled: boolean;
}

/**
 * The model of GitHub's runs, for the simulator and the local stand-in. A concurrency group keeps
 * one running and one waiting run, and a newcomer cancels the waiting one.
 */
export class Runners {
  readonly runs: ModelRun[] = [];
  readonly #firstId: number;
  readonly #latestByGroup = new Map<string, ModelRun>();

  constructor(firstId = 1) {
    this.#firstId = firstId;
  }

  /** Each group's runs must be added in time order. A batch has no group. */
  add(group: string | undefined, at: number): ModelRun {
    const last = group === undefined ? undefined : this.#latestByGroup.get(group);
    const replacesLast = last !== undefined && last.freedAt > at;
    const freedAt = replacesLast ? last.freedAt : Math.max(at, last?.endsAt ?? at);
    if (replacesLast) Object.assign(last, { cancelled: true, endsAt: at });
    const startsAt = freedAt + RUNNER_START_MS;
    const id = this.#firstId + this.runs.length;
    const run = { id, at, freedAt, startsAt, endsAt: startsAt + RUN_MS, cancelled: false };
    this.runs.push(run);
    if (group !== undefined) this.#latestByGroup.set(group, run);
    return run;
  }

  get(id: number): ModelRun | undefined {
    return this.runs[id - this.#firstId];
  }

  /** The newest runs of a span that is given as GitHub's `created` filter. */
  created(span: string, most: number): ModelRun[] {
    const [fromAt = 0, toAt = 0] = span.split("..").map(Date.parse);
    const found: ModelRun[] = [];
    for (let index = this.runs.length - 1; found.length < most; index -= 1) {
      const run = this.runs[index];
      if (!run || run.at < fromAt) break;
      if (run.at < toAt + SECOND) found.push(run);
    }
    return found;
  }
}

export function stateOf({ id, startsAt, endsAt, cancelled }: ModelRun, now: number): RunState {
  if (now < endsAt) return { id, status: now < startsAt ? "queued" : "in_progress" };
  return { id, status: "completed", conclusion: cancelled ? "cancelled" : "success" };
}

/** GitHub gives its times in whole seconds. */
export function jobsOf({ startsAt, cancelled }: ModelRun, now: number): Jobs {
  const hasStarted = !cancelled && now >= startsAt;
  return {
    waiting: !cancelled && !hasStarted,
    startedAt: hasStarted ? startOf(SECOND, startsAt) : undefined,
    githubAt: startOf(SECOND, now),
    sha: undefined,
  };
}
