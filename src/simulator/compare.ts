import { type Env, text } from "../config/env.ts";
import { isChosen, RUN_EVENTS, readChosenEvents } from "../config/events.ts";
import { readIntakeSettings } from "../config/intake.ts";
import { planDelivery } from "../intake/plan.ts";
import { HOUR, SECOND } from "../time.ts";
import { BASELINES, replayBaseline } from "./baselines.ts";
import { monthlyCredits } from "./credits.ts";
import { payloadOf, type TraceEvent } from "./event.ts";
import { recommend } from "./recommend.ts";
import { type Replay, VirtualSite } from "./replay.ts";
import { countBelow, type Happening, trafficOf } from "./traffic.ts";

const STRETCH = 200;
const CHECKS: Env = { DEBOUNCE_WAIT_FOR_CHECKS: "true" };
const OURS: { name: string; settings: Env }[] = [
  { name: "Debouncer, defaults", settings: {} },
  { name: "Wait for checks", settings: CHECKS },
  { name: "Wait for checks, 5 s quiet", settings: { ...CHECKS, DEBOUNCE_QUIET_SECONDS: "5" } },
  { name: "At once, waiting for checks", settings: { ...CHECKS, DEBOUNCE_QUIET_SECONDS: "0" } },
  { name: "Batching", settings: { DISPATCH_BATCH: "true" } },
];

export interface Score {
  name: string;
  /** What to set. Null for a policy that is not this product's. */
  settings: Env | null;
  runs: number;
  /** The share of one run per event that is saved. */
  removed: number;
  cancelled: number;
  /** From a piece of news to the dispatch, and to the start, of the run that sees it. */
  medianDelaySeconds: number;
  p95DelaySeconds: number;
  medianStartSeconds: number;
  p95StartSeconds: number;
  /** News that no run sees, and that the delays therefore leave out. */
  missed: number;
  creditsPerMonth: number;
}

export interface Comparison {
  events: number;
  /** Events that start no run under any policy, and are left out. */
  ignored: number;
  news: number;
  spanMs: number;
  policies: Score[];
  recommendation: Score;
}

/** Of `env`, only DISPATCH_EVENTS counts. Every policy is given the same choice of events. */
export async function compare(events: readonly TraceEvent[], env: Env = {}): Promise<Comparison> {
  const chosen = readChosenEvents(env);
  const choice = text(env, "DISPATCH_EVENTS") ? { DISPATCH_EVENTS: [...chosen].join() } : {};
  const traffic = trafficOf(
    events.filter(
      ({ event, action = "completed" }) =>
        RUN_EVENTS.includes(event) && (event !== "check_suite" || action === "completed"),
    ),
  );
  const happenings = traffic.happenings.filter(({ event: { event, action = "completed" } }) =>
    isChosen(chosen, event, action),
  );
  const [first, last] = [happenings[0], happenings.at(-1)];
  if (!first || !last)
    throw new Error(`The input holds no event that would start a run: none of ${[...chosen]}.`);
  const spanMs = last.at - first.at;

  const sites = OURS.map(({ name, settings: own }) => {
    const settings = { ...own, ...choice };
    return { name, settings, site: new VirtualSite(settings, traffic) };
  });
  // A stretch at a time, so that every site gets the same marks and few are held in memory. Events
  // that are left out go too, for what they tell of heads and of the end of CI.
  const intake = readIntakeSettings({ ...CHECKS, ...choice }, () => true);
  for (let from = 0; from < traffic.happenings.length; from += STRETCH) {
    const plans = traffic.happenings
      .slice(from, from + STRETCH)
      .map(({ at, event }) =>
        planDelivery({ id: "", event: event.event, payload: payloadOf(event), at }, intake),
      );
    for (const { site } of sites) await site.receive(plans);
  }
  const ours: Score[] = [];
  for (const { site, ...policy } of sites) {
    ours.push({ ...policy, ...score(await site.finish(), happenings, spanMs) });
  }
  const baselines = BASELINES.map((baseline) => ({
    name: baseline.name,
    settings: null,
    ...score(replayBaseline(happenings, baseline), happenings, spanMs),
  }));
  return {
    events: happenings.length,
    ignored: events.length - happenings.length,
    news: happenings.filter(({ isNews }) => isNews).length,
    spanMs,
    policies: [...baselines, ...ours],
    recommendation: recommend(ours),
  };
}

export function percentiles(values: number[]): [median: number, p95: number] {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
  return [at(0.5), at(0.95)];
}

function score(
  replay: Replay,
  happenings: Happening[],
  spanMs: number,
): Omit<Score, "name" | "settings"> {
  const [toDispatch, toStart]: [number[], number[]] = [[], []];
  const news = happenings.filter(({ isNews }) => isNews);
  for (const { at, key } of news) {
    const runs = replay.refreshes.get(key) ?? [];
    let index = countBelow(runs, at, ({ startsAt }) => startsAt);
    while (runs[index]?.cancelled) index += 1;
    const run = runs[index];
    if (!run) continue;
    toDispatch.push(Math.max(0, run.at - at) / SECOND);
    toStart.push((run.startsAt - at) / SECOND);
  }
  const [medianDelaySeconds, p95DelaySeconds] = percentiles(toDispatch);
  const [medianStartSeconds, p95StartSeconds] = percentiles(toStart);
  const runs = replay.runners.runs.length;
  const deliveries = happenings.length;
  // A single burst says little about a month, so it is taken for an hour's traffic.
  const work = { ...replay, runs, deliveries, spanMs: Math.max(spanMs, HOUR) };
  return {
    runs,
    removed: 1 - runs / deliveries,
    cancelled: replay.runners.runs.filter(({ cancelled }) => cancelled).length,
    medianDelaySeconds,
    p95DelaySeconds,
    medianStartSeconds,
    p95StartSeconds,
    missed: news.length - toStart.length,
    creditsPerMonth: Math.round(monthlyCredits(work)),
  };
}
