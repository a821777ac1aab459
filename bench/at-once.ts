import { compare, percentiles } from "../src/simulator/compare.ts";
import { creditsFor } from "../src/simulator/credits.ts";
import type { TraceEvent } from "../src/simulator/event.ts";
import { RUN_MS, RUNNER_START_MS } from "../src/simulator/runners.ts";
import { append, trafficOf } from "../src/simulator/traffic.ts";
import { MINUTE, nextMinute, SECOND, startOf } from "../src/time.ts";
import { START } from "../test/support/clock.ts";
import { comment, push, suite } from "../test/support/payloads.ts";
import { plant } from "../test/support/plant.ts";
import { times } from "../test/support/random.ts";
import { AT_ONCE, BATCH, type TestSite } from "../test/support/site.ts";
import { costOf, figure, show, size, sum } from "./measure.ts";
import { pushes, withSite } from "./sites.ts";
import { suitesPerPush, tracesOf } from "./traces.ts";

/** A tick more than this long after any event would find nothing that is measured. */
const ACTIVE_MINUTES = 35;

/** Delivers a trace to the real functions, with every pull request coming from a fork. */
async function replay(site: TestSite, trace: TraceEvent[]): Promise<Record<string, number>> {
  Object.assign(site.github, { runnerStartMs: RUNNER_START_MS, runMs: RUN_MS });
  const shift = START - startOf(MINUTE, trace[0].t);
  for (const { t, event, sha, startedAt = t } of trace) {
    const times = { startsAt: startedAt + shift, endsAt: t + shift };
    if (event === "check_suite") append(site.github.suites, sha, times);
  }
  const ticks = new Set(
    trace.flatMap(({ t }) => times(ACTIVE_MINUTES).map((later) => nextMinute(t) + later * MINUTE)),
  );
  const heads = new Map<string, string>();
  for (const step of [...trace, ...[...ticks].map((t) => ({ t }))].sort((a, b) => a.t - b.t)) {
    await site.pass(step.t + shift - Date.now());
    [site.requests, site.lines] = [[], []];
    if (!("event" in step)) {
      site.startTick();
      continue;
    }
    const { event, pr, repo, action, conclusion } = step;
    if (event === "pull_request" && step.sha) heads.set(`${repo}#${pr}`, step.sha);
    const sha = event === "check_suite" ? step.sha : heads.get(`${repo}#${pr}`);
    const make = { check_suite: suite, pull_request: push }[event] ?? comment;
    site.startDelivery(make(pr, { repo, action, conclusion, sha, fork: true }));
  }
  await site.pass(MINUTE);

  const news = trafficOf(trace).happenings.filter(({ isNews }) => isNews);
  const seen = news.flatMap(({ at, event }) => {
    const run = site.github.runSeeing(event.pr, at + shift);
    return run
      ? [{ toDispatch: Math.max(0, run.at - at - shift), toStart: run.startsAt - at - shift }]
      : [];
  });
  const [median, p95] = percentiles(seen.map(({ toStart }) => toStart / SECOND));
  const webhookMs = sum(
    site.calls.filter(({ name }) => name === "github-webhook").map(({ ms }) => ms),
  );
  return {
    runs: site.github.runs.length,
    toDispatch: percentiles(seen.map(({ toDispatch }) => toDispatch / SECOND))[0],
    median,
    p95,
    missed: news.length - seen.length,
    credits: (creditsFor(trace.length, webhookMs) * 10_000) / trace.length,
  };
}

async function onTraces(files: string[]): Promise<void> {
  const rows = [];
  for (const { name, events } of tracesOf(files)) {
    const plain = (await compare(events)).policies.find((each) => each.name.startsWith("Trailing"));
    const owners = new Set(events.map(({ repo }) => repo.replace(/\/.*/, "/*")));
    const settings = { ...AT_ONCE, ALLOWED_REPOSITORIES: [...owners].join() };
    const ours = await withSite("debouncer", settings, (site) => replay(site, events));
    rows.push({
      Trace: name,
      "Suites a push": suitesPerPush(events),
      "Plain runs": plain.runs,
      Runs: ours.runs,
      Fewer: `${figure(plain.runs / ours.runs)}x`,
      "To dispatch, s": ours.toDispatch,
      "To start, s": ours.median,
      "p95, s": ours.p95,
      "Plain, s": plain.medianStartSeconds,
      Missed: ours.missed,
      "Credits per 10,000": ours.credits,
    });
  }
  show("At once, through the real functions", rows);
}

async function wakes(): Promise<void> {
  const rows = [];
  for (const known of [100, 10_000]) {
    await withSite("debouncer", BATCH, async (site) => {
      plant(site, pushes(known));
      await site.runMinutes(60);
      site.redeploy({ ...AT_ONCE, DISPATCH_BATCH: "" });
      site.storeBytesPerSecond = 10e6;
      const goes = [];
      for (const index of times(7)) {
        await site.runMinutes(2);
        const sentAt = Date.now();
        const cost = await costOf(site, () =>
          site.startDelivery(comment(index + 1)).then(({ ended }) => ended),
        );
        goes.push({ ...cost, dispatchMs: site.github.runs.at(-1).at - sentAt });
      }
      const { ms, cpuMs, dispatchMs, storeRequests } = goes.sort((a, b) => a.ms - b.ms)[3];
      rows.push({
        Known: known,
        Ledger: size(site.blobs.blobs.get("ledger").body.length),
        "To dispatch, without CPU, ms": dispatchMs,
        "Delivery and wake, ms": ms,
        "Of which CPU, ms": cpuMs,
        "Store requests": storeRequests,
      });
    });
  }
  show("A wake, with the store at 10 MB/s", rows);
}

export async function atOnce(files: string[]): Promise<void> {
  await onTraces(files);
  await wakes();
}
