import { readDispatchSettings } from "../../config/dispatch.ts";
import type { Env } from "../../config/env.ts";
import { LEDGER } from "../../flush/ledger.ts";
import { standingOf } from "../../flush/policy.ts";
import { MAX_READS, type Site, tick } from "../../flush/tick.ts";
import type { Actions } from "../../github/actions.ts";
import { commitKey } from "../../keys.ts";
import { load } from "../../store/update.ts";
import { MINUTE } from "../../time.ts";
import { LATENCY_MS } from "./credits.ts";
import { MemoryStore } from "./memory-store.ts";
import { type Replay, Runners } from "./runners.ts";
import { append, type Traffic } from "./traffic.ts";

const SITE: Env = {
  GITHUB_TOKEN: "simulated",
  DISPATCH_WORKFLOW: "refresh.yml",
  DISPATCH_REPOSITORY: "simulated/automation",
};

/** Runs the real tick over the traffic's marks, on a virtual clock, against a model of GitHub. */
export async function replay({ happenings, isCiRunning }: Traffic, env: Env): Promise<Replay> {
  const dispatch = readDispatchSettings({
    ...SITE,
    ...env,
    DISPATCH_INPUTS: '{"key": "{{full_name}}#{{pr_number}}{{head_sha}}"}',
  });
  const store = new MemoryStore();
  const runners = new Runners();
  const refreshes = new Map<string, number[]>();
  let now = 0;
  let lookUps = 0;
  let busyTicks = 0;

  const actions: Actions = {
    // A pull request's runs share a concurrency group, and so do all batches.
    async dispatch({ repo }, { key = repo }) {
      return { kind: "started", run: { repo, id: runners.add(key, now) } };
    },
    async runState({ id }) {
      lookUps += 1;
      return { kind: "found", value: { status: now < (runners.startsAt[id] ?? 0) ? "queued" : "in_progress" } };
    },
    async hasUnfinishedChecks(repo, sha) {
      lookUps += 1;
      return { kind: "found", value: isCiRunning(commitKey(repo, sha), now) };
    },
    appSlug: () => undefined,
  };
  const site: Site = {
    settings: { dispatch, allowed: () => true, feed: false, errors: [] },
    openStore: () => store,
    openActions: () => actions,
    now: () => now,
    log({ type, key }) {
      if (type === "dispatch") append(refreshes, String(key), now);
    },
  };

  // Only ticks that have a new mark, or something due, are run. The others would change nothing that is measured.
  let next = 0;
  let wakeAt = happenings[0]?.at ?? Number.POSITIVE_INFINITY;
  while (Number.isFinite(wakeAt)) {
    now = Math.max(now + MINUTE, Math.ceil(wakeAt / MINUTE) * MINUTE);
    for (let each = happenings[next]; each && each.at <= now; each = happenings[++next]) {
      for (const { key, body } of each.marks) store.put(key, body);
    }
    const { folded } = await tick(site);
    busyTicks += 1;
    // A tick that read all the marks it may has left more.
    wakeAt = folded >= MAX_READS ? now : (happenings[next]?.at ?? Number.POSITIVE_INFINITY);
    for (const entry of Object.values((await load(store, LEDGER)).value.pending)) {
      wakeAt = Math.min(wakeAt, standingOf(entry, dispatch).dueAt);
    }
  }
  return { runners, refreshes, busyTicks, lookUps, storeMs: LATENCY_MS.write };
}
