import fc from "fast-check";
import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/time.ts";
import { cleanUp } from "../support/cleanup.ts";
import { START } from "../support/clock.ts";
import { comment, push, review, shaOf, status, suite } from "../support/payloads.ts";
import { randomFrom, times } from "../support/random.ts";
import { FEED, TestSite } from "../support/site.ts";

const STORM_MINUTES = 25;
const FAULTS = [
  { status: 503 },
  { status: 502, lands: true },
  { status: 401 },
  { status: 429 },
  { drops: true, lands: true },
  { kills: true },
  { delayMs: 6 * SECOND },
];

const flag = fc.constantFrom("true", "false");
const world = fc.record({
  seed: fc.nat(),
  faultShare: fc.constantFrom(0, 0.05, 0.25),
  cancelledShare: fc.constantFrom(0, 0.3, 0.9),
  skewMs: fc.constantFrom(0, 10 * SECOND, 3 * MINUTE),
  firstTickMinute: fc.constantFrom(0, 0, 20),
  listingLagMs: fc.constantFrom(0, 2 * MINUTE),
  apiLagMs: fc.constantFrom(0, 3 * SECOND, 90 * SECOND),
  longestStartMs: fc.constantFrom(5 * SECOND, 40 * SECOND, 5 * MINUTE),
  settings: fc.record({
    DISPATCH_BATCH: flag,
    DEBOUNCE_WAIT_FOR_CHECKS: flag,
    FEED_SECRET: fc.constantFrom("", FEED.FEED_SECRET),
  }),
  deliveries: fc.array(
    fc.record({
      at: fc.nat(STORM_MINUTES * MINUTE),
      pr: fc.integer({ min: 1, max: 6 }),
      make: fc.constantFrom(push, comment, review, suite, status),
      fork: fc.boolean(),
    }),
    { minLength: 20, maxLength: 80 },
  ),
});

async function liveThrough(world, DEBOUNCE_QUIET_SECONDS) {
  const site = new TestSite({ ...world.settings, DEBOUNCE_QUIET_SECONDS });
  const random = randomFrom(world.seed);
  const pick = (options) => options[Math.floor(random() * options.length)];
  const skewed = () => ({ skewMs: Math.round((2 * random() - 1) * world.skewMs) });
  const isStormy = () => site.elapsed < STORM_MINUTES * MINUTE;
  site.blobs.listingLagMs = world.listingLagMs;
  site.github.lagMs = world.apiLagMs;
  site.github.suites.set(shaOf(1), [{ endsAt: Number.POSITIVE_INFINITY }]);
  site.github.onRun = (run) => {
    run.startsAt = run.at + Math.floor(random() * world.longestStartMs);
    run.manyJobs = random() < 0.2;
    const cancelAt = run.at + random() * (run.startsAt + run.runMs - run.at);
    if (isStormy() && random() < world.cancelledShare) site.github.cancel(run, cancelAt);
  };
  site.fault = () =>
    isStormy() && (random() < world.faultShare ? pick(FAULTS) : { delayMs: 200 * random() });

  const recorded = [];
  for (const { at, pr, make, fork } of world.deliveries) {
    site.at(at, async () => {
      const { status } = await (await site.startDelivery(make(pr, { fork }), skewed())).json();
      if (status === "recorded") recorded.push({ at: START + at, pr });
    });
    if (random() < 0.1) {
      site.at(at, () =>
        site.request(`/api/${pick(["pause", "resume", "flush"])}`, { method: "POST" }),
      );
    }
  }
  await site.runMinutes(STORM_MINUTES + 1, (minute) =>
    times(minute < world.firstTickMinute ? 0 : pick([0, 1, 1, 2])).map(skewed),
  );
  await site.post("/api/resume");
  await site.runMinutes(60);
  return { site, recorded };
}

test.each(["45", "0"])(
  "with %s s of quiet, a run starts after every recorded delivery, or the operator is told why not",
  async (quiet) => {
    const property = fc.asyncProperty(world, async (each) => {
      const { site, recorded } = await liveThrough(each, quiet);
      const { failedRuns, counts } = await site.status();
      const isToldOf = (pr) =>
        failedRuns.some(
          ({ key, outcome }) =>
            outcome === "given-up" && [`#${pr}`, shaOf(pr)].some((end) => key.endsWith(end)),
        );
      expect(
        recorded.filter(({ at, pr }) => !site.github.runSeeing(pr, at) && !isToldOf(pr)),
      ).toEqual([]);
      expect(recorded.length).toBeGreaterThan(each.deliveries.length / 2);
      expect([site.blobs.keys("marks/"), site.blobs.json("ledger").runs]).toEqual([[], []]);
      expect(counts).toMatchObject({ pending: 0, held: 0, failing: 0 });
    });
    const numRuns = Number(process.env.RUNS ?? 30);
    await fc.assert(property.afterEach(cleanUp), { numRuns, endOnFailure: true });
  },
  3_600_000,
);
