import { MINUTE, SECOND } from "../time.ts";
import { LATENCY_MS } from "./credits.ts";
import type { Replay } from "./replay.ts";
import { Runners } from "./runners.ts";
import { append, type Happening } from "./traffic.ts";

const WINDOW_MS = 45 * SECOND;

/** When a policy would dispatch, given one pull request's events. */
type Rule = (events: Happening[]) => number[];

const everyEvent: Rule = (events) => events.map(({ at }) => at);

const leadingEdge: Rule = (events) => {
  const times: number[] = [];
  for (const { at } of events) {
    if (at - (times.at(-1) ?? Number.NEGATIVE_INFINITY) >= WINDOW_MS) times.push(at);
  }
  return times;
};

/** On the first minute's tick after the quiet period, unless another event comes before it. */
const trailing: Rule = (events) =>
  events.flatMap(({ at }, index) => {
    const tickAt = Math.ceil((at + WINDOW_MS) / MINUTE) * MINUTE;
    return (events[index + 1]?.at ?? Number.POSITIVE_INFINITY) > tickAt ? [tickAt] : [];
  });

const isSuite = ({ event }: Happening): boolean => event.event === "check_suite";

const suitesOnly: Rule = (events) =>
  [
    ...trailing(events.filter(isSuite)),
    ...everyEvent(events.filter((each) => !isSuite(each))),
  ].sort((a, b) => a - b);

const READ_AND_WRITE_MS = LATENCY_MS.read + LATENCY_MS.write;

export const BASELINES = [
  { name: "One run per event", rule: everyEvent, storeMs: 0, scheduled: false },
  { name: "Leading edge, 45 s", rule: leadingEdge, storeMs: READ_AND_WRITE_MS, scheduled: false },
  {
    name: "Check suites only, 45 s",
    rule: suitesOnly,
    storeMs: READ_AND_WRITE_MS,
    scheduled: true,
  },
  { name: "Trailing, 45 s", rule: trailing, storeMs: READ_AND_WRITE_MS, scheduled: true },
];

/** The baselines are given every event's pull request, which a real one would have to work out. */
export function replayBaseline(
  happenings: Happening[],
  { rule, storeMs, scheduled }: (typeof BASELINES)[number],
): Replay {
  const byKey = new Map<string, Happening[]>();
  for (const happening of happenings) append(byKey, happening.key, happening);
  const runners = new Runners();
  const refreshes = new Map(
    Array.from(byKey, ([key, events]) => [key, rule(events).map((at) => runners.add(key, at))]),
  );
  const ticks = new Set(runners.runs.map(({ at }) => at).filter((at) => at % MINUTE === 0));
  const busyTicks = scheduled ? ticks.size : undefined;
  return { runners, refreshes, busyTicks, wakes: 0, lookUps: 0, storeMs };
}
