import { type DispatchSettings, readDispatchSettings } from "../config/dispatch.ts";
import type { Env } from "../config/env.ts";
import { readChosenEvents } from "../config/events.ts";
import type { Actions, Answer } from "../github/actions.ts";
import { RUNS_PER_PAGE, type RunStates } from "../github/runs.ts";
import type { Plan } from "../intake/plan.ts";
import { commitKey } from "../keys.ts";
import { gatesOf } from "../queue/gates.ts";
import { next } from "../queue/next.ts";
import { MAX_MARKS } from "../store/list-marks.ts";
import { deadlinesFrom } from "../tick/deadlines.ts";
import type { Site } from "../tick/site.ts";
import { LEDGER_KEY, ledgerOf } from "../tick/stored-ledger.ts";
import { tick } from "../tick/tick.ts";
import { leanTick } from "../tick/wake.ts";
import { MINUTE, nextMinute, SECOND, startOf } from "../time.ts";
import { LATENCY_MS, type Work } from "./credits.ts";
import { MemoryStore } from "./memory-store.ts";
import { jobsOf, type ModelRun, Runners, stateOf } from "./runners.ts";
import { append, type Traffic } from "./traffic.ts";

/** What a policy did with the traffic, and the work that it took. */
export interface Replay extends Omit<Work, "spanMs" | "deliveries" | "runs"> {
  runners: Runners;
  /** Each key's runs, in order. */
  refreshes: Map<string, ModelRun[]>;
}

const NEVER = Number.POSITIVE_INFINITY;
const SITE: Env = {
  GITHUB_TOKEN: "simulated",
  DISPATCH_WORKFLOW: "refresh.yml",
  DISPATCH_REPOSITORY: "simulated/automation",
  DISPATCH_INPUTS: '{"group": "{{full_name}}#{{pr_number}}{{head_sha}}"}',
};

const found = async <T>(value: T): Promise<Answer<T>> => ({ kind: "found", value, account: "" });

/** The real ticks and wakes on a virtual clock, with a store in memory and a model of GitHub. */
export class VirtualSite {
  readonly replay: Replay & { busyTicks: number } = {
    runners: new Runners(),
    refreshes: new Map(),
    busyTicks: 0,
    wakes: 0,
    lookUps: 0,
    storeMs: LATENCY_MS.write,
  };
  readonly #store = new MemoryStore();
  readonly #settings: DispatchSettings;
  readonly #site: Site;
  #now = -MINUTE;
  /** Only ticks that have a new mark or something due are run. The rest change no figure. */
  #nextTickAt = NEVER;
  /** The tick that would next have followed a run, should it not be among those. */
  #followsAt = NEVER;

  constructor(env: Env, traffic: Traffic) {
    const { runners, refreshes } = this.replay;
    const actions = this.#modelOfGitHub(traffic);
    this.#settings = readDispatchSettings({ ...SITE, ...env });
    const filters = { allowed: () => true, events: readChosenEvents(env) };
    this.#site = {
      settings: { dispatch: this.#settings, ...filters, feed: false, feedOnly: false, errors: [] },
      openStore: () => this.#store,
      openActions: async () => actions,
      now: () => this.#now,
      log: ({ type, key, run }) => {
        const started = type === "dispatch" ? runners.get(Number(run)) : undefined;
        if (started) append(refreshes, String(key), started);
      },
    };
  }

  #modelOfGitHub({ isCiRunning }: Traffic): Actions {
    const { replay } = this;
    const { runners } = replay;
    const lookUp = <T>(value: T): Promise<Answer<T>> => {
      replay.lookUps += 1;
      return found(value);
    };
    const statesOf = (runs: ModelRun[]): RunStates => ({
      runs: runs.map((run) => stateOf(run, this.#now)),
      githubAt: startOf(SECOND, this.#now),
    });
    const runOf = (id: number): ModelRun => runners.get(id) ?? unexpected();
    return {
      dispatch: (_, { group }) => {
        const { id } = runners.add(group, this.#now);
        this.#followsAt = nextMinute(this.#now);
        return found({ id, url: String(id) });
      },
      listRuns: (_, created) => lookUp(statesOf(runners.created(created, RUNS_PER_PAGE))),
      readRun: (_, id) => lookUp(statesOf([runOf(id)])),
      readJobs: (_, id) => lookUp(jobsOf(runOf(id), this.#now)),
      readPull: unexpected,
      hasUnfinishedChecks: (repo, sha) => lookUp(isCiRunning(commitKey(repo, sha), this.#now)),
      appSlug: () => undefined,
    };
  }

  /** Takes deliveries in time order, and runs the ticks that fall between them. */
  async receive(plans: Plan[]): Promise<void> {
    for (const { marks, reason } of plans) {
      const at = marks[0]?.body.lastEventAt;
      if (at === undefined) continue;
      while (this.#nextTickAt < at) await this.#tick();
      this.#tickBy(at);
      const written = marks.map((mark) => ({
        ...mark,
        etag: this.#store.put(mark.key, mark.body),
      }));
      if (this.#settings.quietMs > 0 || reason) continue;
      this.#now = at;
      this.replay.wakes += 1;
      await leanTick(this.#site, { written, listed: [] }, deadlinesFrom(at));
    }
  }

  async finish(): Promise<Replay> {
    while (this.#nextTickAt < NEVER) await this.#tick();
    return this.replay;
  }

  async #tick(): Promise<void> {
    this.#now = this.#nextTickAt;
    this.replay.busyTicks += this.#followsAt < this.#now ? 2 : 1;
    this.#followsAt = NEVER;
    const { folded } = await tick(this.#site, "scheduled", deadlinesFrom(this.#now));
    this.#nextTickAt = NEVER;
    const ledger = this.#store.get(LEDGER_KEY, ledgerOf(this.#site))?.value;
    if (!ledger) return;
    // A tick that read all the marks that it may has left more.
    if (folded >= MAX_MARKS) this.#tickBy(this.#now);
    const gates = gatesOf(ledger, this.#site.settings);
    for (const [key, entry] of ledger.entries.pending) {
      if (this.#nextTickAt === this.#now + MINUTE) return;
      const step = next(key, entry, gates, this.#now);
      // Following the runs is what ends a wait for a runner.
      const isTimed = step.do === "wait" && step.reason !== "runner";
      this.#tickBy(isTimed ? (step.untilAt ?? NEVER) : this.#now);
    }
  }

  #tickBy(at: number): void {
    const tickAt = Math.max(nextMinute(this.#now), Math.ceil(at / MINUTE) * MINUTE);
    this.#nextTickAt = Math.min(this.#nextTickAt, tickAt);
  }
}

function unexpected(): never {
  throw new Error("The tick asked for something that the model of GitHub does not have.");
}
