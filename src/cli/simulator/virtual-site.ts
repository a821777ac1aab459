import { type DispatchSettings, readDispatchSettings } from "../../config/dispatch.ts";
import type { Env } from "../../config/env.ts";
import { LEDGER } from "../../flush/ledger.ts";
import { standingOf } from "../../flush/policy.ts";
import type { Site } from "../../flush/site.ts";
import { MAX_READS, tick } from "../../flush/tick.ts";
import type { Actions } from "../../github/actions.ts";
import type { Plan } from "../../intake/plan.ts";
import { commitKey } from "../../keys.ts";
import { MINUTE } from "../../time.ts";
import { LATENCY_MS } from "./credits.ts";
import { MemoryStore } from "./memory-store.ts";
import { type Replay, Runners } from "./runners.ts";
import { append, type Traffic } from "./traffic.ts";

const NEVER = Number.POSITIVE_INFINITY;
const SITE: Env = {
  GITHUB_TOKEN: "simulated",
  DISPATCH_WORKFLOW: "refresh.yml",
  DISPATCH_REPOSITORY: "simulated/automation",
  DISPATCH_INPUTS: '{"group": "{{full_name}}#{{pr_number}}{{head_sha}}"}',
};

/** The real tick on a virtual clock, with a store in memory and a model of GitHub. */
export class VirtualSite {
  readonly replay: Replay & { busyTicks: number } = {
    runners: new Runners(),
    refreshes: new Map(),
    busyTicks: 0,
    lookUps: 0,
    storeMs: LATENCY_MS.write,
  };
  readonly #store = new MemoryStore();
  readonly #settings: DispatchSettings;
  readonly #site: Site;
  #now = -MINUTE;
  /** Only ticks that have a new mark, or something due, are run. The others would change nothing that is measured. */
  #nextTickAt = NEVER;

  constructor(env: Env, { isCiRunning }: Traffic) {
    const { replay } = this;
    const actions: Actions = {
      // A pull request's runs share a concurrency group, and so do all batches.
      dispatch: async ({ repo }, { group = repo }) => ({
        kind: "started",
        run: { repo, id: replay.runners.add(group, this.#now) },
      }),
      runState: async ({ id }) => {
        replay.lookUps += 1;
        const isQueued = this.#now < (replay.runners.startsAt[id] ?? 0);
        return { kind: "found", value: { status: isQueued ? "queued" : "in_progress" } };
      },
      hasUnfinishedChecks: async (repo, sha) => {
        replay.lookUps += 1;
        return { kind: "found", value: isCiRunning(commitKey(repo, sha), this.#now) };
      },
      appSlug: () => undefined,
    };
    this.#settings = readDispatchSettings({ ...SITE, ...env });
    this.#site = {
      settings: {
        dispatch: this.#settings,
        allowed: () => true,
        events: undefined,
        feed: false,
        feedOnly: false,
        errors: [],
      },
      openStore: () => this.#store,
      openActions: () => actions,
      now: () => this.#now,
      log: ({ type, key }) => {
        if (type === "dispatch") append(replay.refreshes, String(key), this.#now);
      },
    };
  }

  /** Takes marks in time order, and runs the ticks that fall between them. */
  async receive(marks: Plan["marks"]): Promise<void> {
    for (const { key, body } of marks) {
      while (this.#nextTickAt < body.lastEventAt) await this.#tick();
      this.#store.put(key, body);
      this.#wakeBy(body.lastEventAt);
    }
  }

  async finish(): Promise<Replay> {
    while (this.#nextTickAt < NEVER) await this.#tick();
    return this.replay;
  }

  async #tick(): Promise<void> {
    this.#now = this.#nextTickAt;
    this.replay.busyTicks += 1;
    const { folded } = await tick(this.#site);
    this.#nextTickAt = NEVER;
    // A tick that read all the marks it may has left more.
    if (folded >= MAX_READS) this.#wakeBy(this.#now);
    for (const entry of this.#store.get(LEDGER.key, LEDGER)?.value.pending.values() ?? []) {
      this.#wakeBy(standingOf(entry, this.#settings).dueAt);
      if (this.#nextTickAt === this.#now + MINUTE) return;
    }
  }

  #wakeBy(at: number): void {
    this.#nextTickAt = Math.min(
      this.#nextTickAt,
      Math.max(this.#now + MINUTE, Math.ceil(at / MINUTE) * MINUTE),
    );
  }
}
