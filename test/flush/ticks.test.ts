import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { cleanUp } from "../support/cleanup.ts";
import { START } from "../support/clock.ts";
import { comment, push, review, shaOf, status, suite } from "../support/payloads.ts";
import { randomFrom, times } from "../support/random.ts";
import { FEED, TestSite } from "../support/site.ts";

describe("unreliable ticks", () => {
  test("that fire twice dispatch once", async () => {
    const site = new TestSite();
    for (const index of times(10)) site.deliverAt(index * 11 * SECOND, comment(index + 1));
    site.at(MINUTE + 300, () => site.startTick());
    await site.runMinutes(20, () => [{}, {}]);
    expect(site.github.refreshed()).toEqual(times(10).map((index) => index + 1));
  });

  test.each(times(10))("one killed at its request %i leaves the work to the next", async (step) => {
    const site = new TestSite();
    await site.deliverAll([comment(1), comment(2)]);
    site.fault = () => site.sent({ by: "flush" }).length === step && { kills: true };
    await site.runMinutes(2);
    expect(site.ticks[0].status).toBe(504);
    expect(new Set(site.github.refreshed())).toEqual(new Set([1, 2]));
  });

  test("a commit that lands but is answered 502 is not done twice", async () => {
    const site = new TestSite();
    let writes = 0;
    site.fault = ({ kind, path }) =>
      kind === "write" && path === "ledger" && writes++ % 2 === 0 && { status: 502, lands: true };
    await site.deliver(comment(1));
    await site.runMinutes(5);
    expect(site.runSeconds).toEqual([60]);
  });

  test("one whose clock is a day fast, and that dies holding its lease, stops no other", async () => {
    const site = new TestSite();
    await site.deliver(comment(1));
    site.fault = ({ kind }) =>
      kind === "dispatch" && site.elapsed < 90 * SECOND && { kills: true, status: 500 };
    await site.runMinutes(2, (minute) => [{ skewMs: minute === 1 ? DAY : 0 }]);
    expect(site.github.refreshed()).toEqual([1]);
  });

  test("a lagging listing costs time, and no extra run", async () => {
    const site = new TestSite();
    site.blobs.listingLagMs = 90 * SECOND;
    for (const second of [1, 70]) site.deliverAt(second * SECOND, comment(1));
    await site.runMinutes(30);
    expect([site.runSeconds, site.blobs.keys("marks/")]).toEqual([[120], []]);
  });

  test("a mark whose read failed is not swept, however old", async () => {
    const site = new TestSite();
    await site.deliver(comment(1));
    await site.pass(HOUR);
    site.fault = ({ kind, path }) =>
      kind === "read" && path.startsWith("marks/") && site.elapsed < 63 * MINUTE && { status: 503 };
    await site.runMinutes(5);
    expect([site.github.refreshed(), site.blobs.keys("marks/")]).toEqual([[1], []]);
  });

  test("what is pending goes out while listings fail", async () => {
    const site = new TestSite();
    site.deliverAt(30 * SECOND, comment(1));
    site.fault = ({ kind }) => kind === "list" && site.elapsed > 90 * SECOND && { status: 503 };
    await site.runMinutes(2);
    expect(site.github.refreshed()).toEqual([1]);
  });

  test("a day's backlog is worked off by ticks that each end in time", async () => {
    const site = new TestSite({ DISPATCH_BATCH: "true" });
    for (const index of times(6000))
      site.deliverAt(index * 14 * SECOND, suite(1 + (index % 700), { sha: shaOf(index) }));
    await site.pass(DAY);
    await site.runMinutes(6);
    expect(Math.max(...site.ticks.map(({ ms }) => ms))).toBeLessThan(15 * SECOND);
    expect([new Set(site.github.refreshed()).size, site.blobs.keys("marks/")]).toEqual([700, []]);
  });
});

describe("a stored document that cannot be read", () => {
  test.each([
    ["not JSON", "{", "is not JSON"],
    ["damaged", '{"format":1,"revision":7}', "is damaged at"],
    ["newer", '{"format":2}', "has format 2"],
  ])("(%s) is reported, and never overwritten", async (_, text, message) => {
    const site = new TestSite();
    await site.deliverAll([comment(1), comment(2)]);
    const [mark] = site.blobs.keys("marks/");
    for (const key of ["ledger", mark]) site.blobs.put(key, text);
    await site.runMinutes(20);
    expect((await site.post("/api/pause")).code).toBe(503);
    expect([site.blobs.blobs.get("ledger").body, site.logs("tick")[0].error]).toEqual([
      text,
      expect.stringContaining(message),
    ]);

    site.blobs.delete("ledger");
    await site.runMinutes(20);
    expect(site.github.refreshed()).toEqual([2]);
    expect([site.blobs.keys("marks/"), site.logs("problem").at(-1).error]).toEqual([
      [mark],
      expect.stringContaining(message),
    ]);
    expect((await site.get("/health")).body.reason).toBe("A stored document cannot be read.");
  });
});

describe("history", () => {
  test("leaves an idle tick at three small requests", async () => {
    const site = new TestSite({ DISPATCH_BATCH: "true", ...FEED });
    await site.deliverAll(times(500).map((index) => push(index + 1)));
    await site.runMinutes(20);
    site.requests = [];
    await site.runMinutes(10);
    expect(site.requests).toHaveLength(30);
    expect(Math.max(...site.requests.map(({ bytes }) => bytes))).toBeLessThan(200);
    expect(site.blobs.keys().sort()).toEqual(["feed", "heartbeat-1", "ledger"]);
  });

  test("is forgotten in time, but what is pending never is", async () => {
    const site = new TestSite();
    await site.post("/api/pause/acme/widgets/3");
    await site.deliverAll([push(1), push(2, { state: "closed" }), comment(3)]);
    const keysAfter = async (ms) => {
      await site.pass(ms);
      await site.runMinutes(2);
      const { pending, settled, heads } = site.blobs.json("ledger");
      return [pending, settled, heads].map((table) => table.map(([key]) => key.at(-1)).join());
    };
    expect(await keysAfter(0)).toEqual(["3", "1,2", "1,2"]);
    expect(await keysAfter(DAY + HOUR)).toEqual(["3", "", "1"]);
    expect(await keysAfter(30 * DAY)).toEqual(["3", "", ""]);
  });
});

test("every recorded delivery is followed by a dispatch, under any interleaving and any faults", async () => {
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
    skewMs: fc.constantFrom(0, 10 * SECOND, 3 * MINUTE),
    firstTickMinute: fc.constantFrom(0, 0, 20),
    lagMs: fc.constantFrom(0, 2 * MINUTE),
    settings: fc.record({
      DISPATCH_BATCH: flag,
      DEBOUNCE_WAIT_FOR_CHECKS: flag,
      DEBOUNCE_QUIET_SECONDS: fc.constantFrom("0", "45"),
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

  await fc.assert(
    fc
      .asyncProperty(
        world,
        async ({ seed, faultShare, skewMs, lagMs, firstTickMinute, settings, deliveries }) => {
          const site = new TestSite(settings);
          const random = randomFrom(seed);
          const pick = (options) => options[Math.floor(random() * options.length)];
          const skewed = () => ({ skewMs: Math.round((2 * random() - 1) * skewMs) });
          site.blobs.listingLagMs = lagMs;
          site.github.suites.set(shaOf(1), [{ endsAt: Number.POSITIVE_INFINITY }]);
          site.fault = () =>
            site.elapsed < STORM_MINUTES * MINUTE &&
            (random() < faultShare ? pick(FAULTS) : { delayMs: 200 * random() });

          const recorded = [];
          for (const { at, pr, make, fork } of deliveries) {
            site.at(at, async () => {
              const { status } = await (
                await site.startDelivery(make(pr, { fork }), skewed())
              ).json();
              if (status === "recorded") recorded.push({ at: START + at, pr });
            });
            if (random() < 0.1)
              site.at(at, () =>
                site.request(`/api/${pick(["pause", "resume", "flush"])}`, { method: "POST" }),
              );
          }
          await site.runMinutes(STORM_MINUTES + 1, (minute) =>
            times(minute < firstTickMinute ? 0 : pick([0, 1, 1, 2])).map(skewed),
          );
          await site.post("/api/resume");
          await site.runMinutes(50);

          const covers = (pr) => (target) =>
            target.pr_number === String(pr) || target.head_sha === shaOf(pr);
          const lost = recorded.filter(
            ({ at, pr }) =>
              !site.github.runs.some((run) => run.at >= at && run.targets.some(covers(pr))),
          );
          expect(lost).toEqual([]);
          expect(recorded.length).toBeGreaterThan(deliveries.length / 2);
          expect([site.blobs.keys("marks/"), site.blobs.json("ledger").pending]).toEqual([[], []]);
        },
      )
      .afterEach(cleanUp),
    { numRuns: Number(process.env.RUNS ?? 40), endOnFailure: true },
  );
}, 600_000);
