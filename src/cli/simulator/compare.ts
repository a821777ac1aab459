import type { Env } from "../../config/env.ts";
import { readIntakeSettings } from "../../config/intake.ts";
import { RUN_EVENTS } from "../../intake/filter.ts";
import { planDelivery } from "../../intake/plan.ts";
import { HOUR, SECOND } from "../../time.ts";
import { BASELINES, replayBaseline } from "./baselines.ts";
import { monthlyCredits } from "./credits.ts";
import { payloadOf, type TraceEvent } from "./event.ts";
import type { Replay } from "./runners.ts";
import { countBelow, type Traffic, trafficOf } from "./traffic.ts";
import { VirtualSite } from "./virtual-site.ts";

const STRETCH = 200;
const CHECKS: Env = { DEBOUNCE_WAIT_FOR_CHECKS: "true" };
const OURS: { name: string; settings: Env }[] = [
  { name: "Debouncer, defaults", settings: {} },
  { name: "Wait for checks", settings: CHECKS },
  { name: "Wait for checks, 5 s quiet", settings: { ...CHECKS, DEBOUNCE_QUIET_SECONDS: "5" } },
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
  /** From a piece of news to the next dispatch of its pull request. */
  medianDelaySeconds: number;
  p95DelaySeconds: number;
  /** News that no dispatch follows, and that the delays therefore leave out. */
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
}

export async function compare(events: readonly TraceEvent[]): Promise<Comparison> {
  const traffic = trafficOf(
    events.filter(
      ({ event, action = "completed" }) =>
        RUN_EVENTS.includes(event) && (event !== "check_suite" || action === "completed"),
    ),
  );
  const { happenings } = traffic;
  const [first, last] = [happenings[0], happenings.at(-1)];
  if (!first || !last) throw new Error("The input holds no event that would start a run.");
  const spanMs = last.at - first.at;

  const policies = BASELINES.map((baseline) =>
    score(baseline.name, null, replayBaseline(traffic, baseline), traffic, spanMs),
  );
  const sites = OURS.map((variant) => ({
    ...variant,
    site: new VirtualSite(variant.settings, traffic),
  }));
  const intake = readIntakeSettings({}, () => true);
  // A stretch at a time, so that every site gets the same marks and few are held in memory.
  for (let from = 0; from < happenings.length; from += STRETCH) {
    const marks = happenings
      .slice(from, from + STRETCH)
      .flatMap(
        ({ at, event }) =>
          planDelivery({ id: "", event: event.event, payload: payloadOf(event), at }, intake).marks,
      );
    for (const { site } of sites) await site.receive(marks);
  }
  for (const { name, settings, site } of sites)
    policies.push(score(name, settings, await site.finish(), traffic, spanMs));
  return {
    events: happenings.length,
    ignored: events.length - happenings.length,
    news: happenings.filter(({ isNews }) => isNews).length,
    spanMs,
    policies,
  };
}

const percentile = (sorted: ArrayLike<number>, share: number): number =>
  sorted[Math.ceil(share * sorted.length) - 1] ?? 0;

function score(
  name: string,
  settings: Env | null,
  result: Replay,
  { happenings }: Traffic,
  spanMs: number,
): Score {
  const delays: number[] = [];
  let missed = 0;
  for (const { at, key, isNews } of happenings) {
    if (!isNews) continue;
    const times = result.refreshes.get(key) ?? [];
    const refreshedAt = times[countBelow(times, at)];
    if (refreshedAt === undefined) missed += 1;
    else delays.push((refreshedAt - at) / SECOND);
  }
  const sorted = Float64Array.from(delays).sort();
  const runs = result.runners.startsAt.length;
  const deliveries = happenings.length;
  return {
    name,
    settings,
    runs,
    removed: 1 - runs / deliveries,
    cancelled: result.runners.cancelled,
    medianDelaySeconds: percentile(sorted, 0.5),
    p95DelaySeconds: percentile(sorted, 0.95),
    missed,
    // A single burst says little about a month, so it is taken for an hour's traffic.
    creditsPerMonth: Math.round(
      monthlyCredits({ ...result, runs, deliveries, spanMs: Math.max(spanMs, HOUR) }),
    ),
  };
}
