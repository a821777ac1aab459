import type { DispatchSettings } from "../config/dispatch.ts";
import type { Inputs } from "../config/inputs.ts";
import {
  type Actions,
  isWaitingForRunner,
  type Lookup,
  type Outcome,
  type Run,
  type RunState,
  type Target,
} from "../github/actions.ts";
import type { RateLimited } from "../github/failure.ts";
import { repoOf } from "../keys.ts";
import type { Log } from "../log.ts";
import { sideBySide } from "../side-by-side.ts";
import { MINUTE } from "../time.ts";
import { type Due, isUnconditional, mayHold, runAhead, TICK_JITTER_MS } from "./policy.ts";

/** GitHub asks for little concurrency. This much sends a minute's dispatches in about 5 s. */
const GITHUB_CONCURRENCY = 4;
/**
 * With runners stalled, asking after every waiting run each minute would use up the hour's requests. Past this many in
 * a tick, each is asked after only now and then.
 */
const MAX_STILL_WAITING = 10;
const ASK_AGAIN_MS = 5 * MINUTE - TICK_JITTER_MS;
/** After this many look-ups have hung or failed, more would only use up the time that dispatches need. */
const MAX_UNANSWERED = 3;

export interface Dispatch {
  target: Target;
  covers: Due[];
  outcome: Outcome;
  at: number;
}

interface Tools {
  actions: Actions;
  settings: DispatchSettings;
  now: () => number;
  log: Log;
}

/** One tick's dealings with GitHub, and what came of them. It changes nothing in the ledger. */
export class Round {
  readonly dispatches: Dispatch[] = [];
  /** Their checks are unfinished. */
  readonly held: Due[] = [];
  /** Their previous run has not started. */
  readonly blocked: Due[] = [];
  /** Nothing happened to them but our own run. */
  readonly echoes: Due[] = [];
  rateLimit: RateLimited | undefined;

  readonly tools: Tools;
  readonly #lastStartAt: number;
  #allowance: number;
  #unanswered = 0;
  /** Back-pressure and the test for an echo ask about the same run. */
  readonly #states = new Map<Run, RunState>();

  constructor(tools: Tools, allowance: number, lastStartAt: number) {
    this.tools = tools;
    this.#allowance = allowance;
    this.#lastStartAt = lastStartAt;
  }

  /** Whether a dispatch could still start this long from now. */
  isOpen(inMs = 0): boolean {
    return this.#allowance > 0 && !this.rateLimit && this.tools.now() + inMs < this.#lastStartAt;
  }

  /** Works through a queue side by side, until no more dispatches can start or `isDone` says so. */
  workThrough(
    queue: Due[],
    work: (due: Due) => Promise<void>,
    isDone?: () => boolean,
  ): Promise<void> {
    return sideBySide(queue, GITHUB_CONCURRENCY, work, () => !this.isOpen() || isDone?.() === true);
  }

  /** Asks GitHub whether a due entry should wait after all. Whatever cannot be read lets it through. */
  async clears(due: Due): Promise<boolean> {
    const { key, entry } = due;
    const { actions, settings, now, log } = this.tools;
    if (isUnconditional(entry)) return true;

    const { sha, lastSent, wait } = entry;
    const run = settings.batch ? undefined : runAhead(lastSent, now());
    const askedLately = wait.blockedAt !== undefined && now() - wait.blockedAt < ASK_AGAIN_MS;
    if (run && askedLately && this.blocked.length >= MAX_STILL_WAITING) return false;
    if (run && (await this.isWaiting(run, [due]))) return false;

    if (
      wait.mayBeEcho &&
      lastSent?.run?.repo === repoOf(key) &&
      (await this.#stateOf(lastSent.run))?.head_sha === sha
    ) {
      log({ type: "skip", key, id: entry.deliveryId, reason: "it is the suite of our own run" });
      this.echoes.push(due);
      return false;
    }

    if (!sha || !mayHold(entry, settings, now())) return true;
    const what = `the checks of ${key}, which takes the permission Checks: read or Actions: read`;
    if (!(await this.#lookUp(what, () => actions.hasUnfinishedChecks(repoOf(key), sha))))
      return true;
    log({ type: "hold", key, reason: `checks are still running on ${sha}` });
    this.held.push(due);
    return false;
  }

  /** Back-pressure: a run that has not started will read fresh state, so those behind it can wait. */
  async isWaiting(run: Run, behind: Due[]): Promise<boolean> {
    const state = await this.#stateOf(run);
    if (!state || !isWaitingForRunner(state)) return false;
    for (const due of behind) {
      this.blocked.push(due);
      if (due.entry.wait.blockedAt !== undefined) continue;
      this.tools.log({
        type: "hold",
        key: due.key,
        reason: "the previous run has not started",
        run: run.url,
      });
    }
    return true;
  }

  /** Returns whether GitHub accepted it. */
  async dispatch(target: Target, covers: Due[], inputs: Inputs): Promise<boolean> {
    if (!this.isOpen()) return false;
    this.#allowance -= 1;
    const { actions, settings, now, log } = this.tools;
    const at = now();
    const outcome: Outcome = settings.dryRun
      ? { kind: "started", run: undefined }
      : await actions.dispatch(target, inputs);
    if (outcome.kind === "rate-limited") this.#obey(outcome);
    this.dispatches.push({ target, covers, outcome, at });
    for (const { key, entry, why } of covers) {
      log({
        type: "dispatch",
        key,
        outcome: settings.dryRun ? "dry-run" : outcome.kind,
        why,
        waitedMs: at - entry.wait.firstEventAt,
        run: outcome.kind === "started" ? outcome.run?.url : undefined,
        error: outcome.kind === "started" ? undefined : outcome.reason,
      });
    }
    return outcome.kind === "started";
  }

  async #stateOf(run: Run): Promise<RunState | undefined> {
    const state =
      this.#states.get(run) ??
      (await this.#lookUp(`run ${run.id} of ${run.repo}`, () => this.tools.actions.runState(run)));
    if (state) this.#states.set(run, state);
    return state;
  }

  async #lookUp<T>(what: string, ask: () => Promise<Lookup<T>>): Promise<T | undefined> {
    if (this.#unanswered >= MAX_UNANSWERED) return undefined;
    const answer = await ask();
    if (answer.kind === "found") return answer.value;
    if (answer.kind === "rate-limited") this.#obey(answer);
    if (answer.kind === "unknown") this.#unanswered += 1;
    this.tools.log({ type: "problem", error: `Could not read ${what}. ${answer.reason}` });
    return undefined;
  }

  #obey(limit: RateLimited): void {
    if (limit.untilAt > (this.rateLimit?.untilAt ?? 0)) this.rateLimit = limit;
  }
}
