import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { asApp } from "../support/fake-github.ts";
import { comment, SECRET } from "../support/payloads.ts";
import { times } from "../support/random.ts";
import { TestSite } from "../support/site.ts";

/** A site behind an App's webhook, whose every attempt GitHub lists and can repeat. */
function behindHook(settings = {}) {
  const site = new TestSite({ ...asApp(), URL: "https://site.localhost", ...settings });
  const repeats = new Map();
  async function attempt(event, options, guid, redelivery) {
    const delivered_at = new Date().toISOString();
    const { status } = await site.startDelivery(event, options);
    const id = String(2n ** 60n + BigInt(repeats.size));
    repeats.set(id, () => attempt(event, options, guid, true));
    site.github.deliveries.unshift({
      id,
      guid,
      delivered_at,
      redelivery,
      event: event.name,
      status_code: status,
    });
  }
  site.github.onRedeliver = (id) => site.at(site.elapsed + SECOND, repeats.get(id));
  const send = (ms, event, options = {}) =>
    site.at(ms, () => attempt(event, options, randomUUID(), false));
  const storeDownUntil = (ms) => {
    site.fault = ({ service }) =>
      service === "store" && site.elapsed > 2 * MINUTE && site.elapsed < ms && { status: 401 };
  };
  return { site, send, storeDownUntil };
}

describe("deliveries that failed come back by themselves", () => {
  test.each([30 * MINUTE, 2.9 * DAY])(
    "after an outage of %i ms, each asked for once",
    async (outageMs) => {
      const { site, send, storeDownUntil } = behindHook();
      storeDownUntil(outageMs);
      for (const index of times(250)) send(3 * MINUTE + index * SECOND, comment(index + 1));
      await site.runMinutes(25);
      await site.pass(outageMs - site.elapsed);
      await site.runMinutes(8);
      expect([new Set(site.github.refreshed()).size, site.github.redelivered.length]).toEqual([
        250, 250,
      ]);
      expect((await site.status()).recovery).toMatchObject({
        state: "on",
        recovered: 250,
        waiting: 0,
      });
    },
  );

  test.each([2, 36])(
    "within 20 minutes, when the webhook alone was down for %i hours",
    async (hours) => {
      const { site, send } = behindHook();
      site.fault = ({ by }) =>
        by === "github-webhook" && site.elapsed < hours * HOUR && { status: 401 };
      send(MINUTE, comment(1));
      await site.runMinutes(hours * 60 + 20);
      expect(site.github.refreshed()).toEqual([1]);
      expect(site.github.redelivered.length).toBeLessThanOrEqual(6 * hours + 2);
    },
  );

  test("past one for which GitHub fails every request", async () => {
    const { site, send, storeDownUntil } = behindHook();
    storeDownUntil(5 * MINUTE);
    for (const index of times(5)) send(3 * MINUTE + index * SECOND, comment(index + 1));
    await site.runMinutes(6);
    const oldest = site.github.deliveries.at(-1).id;
    site.fault = ({ path }) => path.includes(oldest) && { status: 500 };
    await site.runMinutes(10);
    expect(site.github.refreshed().sort()).toEqual([2, 3, 4, 5]);
  });

  test("from behind more successes than one tick can list", async () => {
    const { site, send, storeDownUntil } = behindHook();
    storeDownUntil(5 * MINUTE);
    send(3 * MINUTE, comment(1));
    await site.runMinutes(8);
    const delivered_at = new Date().toISOString();
    const fine = (id) => ({
      id: String(id),
      guid: `fine ${id}`,
      delivered_at,
      redelivery: false,
      event: "ping",
      status_code: 202,
    });
    site.github.deliveries.unshift(...times(20_000).map(fine));
    await site.runMinutes(7);
    expect([site.github.refreshed(), site.ticks.filter(({ status }) => status === 504)]).toEqual([
      [1],
      [],
    ]);
  });

  test("once the site has the right secret, however many tries the wrong one cost", async () => {
    const { site, send } = behindHook({ GITHUB_WEBHOOK_SECRET: "wrong" });
    send(MINUTE, comment(1));
    for (const _ of times(8)) await site.pass(6 * HOUR).then(() => site.runMinutes(2));
    expect((await site.status()).recovery).toMatchObject({ givenUp: 1 });
    site.redeploy({ GITHUB_WEBHOOK_SECRET: SECRET });
    await site.runMinutes(13);
    expect(site.github.refreshed()).toEqual([1]);
  });

  test("once GitHub has the right secret, with few tries wasted meanwhile", async () => {
    const { site, send } = behindHook();
    const options = { secret: "wrong" };
    for (const index of times(50)) send(MINUTE + index, comment(index + 1), options);
    await site.runMinutes(120);
    expect((await site.status()).headline).toBe("Missed deliveries are not coming back");
    expect(site.github.redelivered.length).toBeLessThan(3 * 50);
    options.secret = SECRET;
    send(site.elapsed, comment(99), options);
    await site.runMinutes(15);
    expect(new Set(site.github.refreshed()).size).toBe(51);
  });
});

test("a delivery that can never succeed is given up after five tries", async () => {
  const { site, send } = behindHook();
  send(MINUTE, comment(1), { body: "{" });
  for (const _ of times(10)) {
    send(site.elapsed + 2 * MINUTE, comment(2));
    await site.runMinutes(12);
    await site.pass(6 * HOUR);
  }
  expect([site.github.redelivered.length, (await site.status()).recovery.givenUp]).toEqual([5, 1]);
});

test("one that is refused for its signature is given up too, and the status warns", async () => {
  const { site, send } = behindHook();
  send(MINUTE, comment(1), { secret: "wrong" });
  for (const _ of times(8)) await site.pass(6 * HOUR).then(() => site.runMinutes(2));
  expect(site.github.redelivered).toHaveLength(5);
  expect((await site.status()).warnings).toMatchObject([
    { detail: expect.stringContaining("debouncer redeliver") },
  ]);
});

test.each([
  ["https://other.localhost/.netlify/functions/github-webhook", 0],
  ["https://site.localhost.other.localhost/.netlify/functions/github-webhook", 0],
  ["https://site.localhost/.netlify/functions/bridge", 0],
  ["https://Named.netlify.app/.netlify/functions/github-webhook/", 1],
])("a webhook at %s is asked for %i", async (hookUrl, count) => {
  const { site, send, storeDownUntil } = behindHook({
    SITE_NAME: "named",
    DEBOUNCER_URL: "https://other.localhost",
  });
  site.github.hookUrl = hookUrl;
  storeDownUntil(5 * MINUTE);
  send(3 * MINUTE, comment(1));
  await site.runMinutes(15);
  expect([site.github.redelivered.length, (await site.status()).recovery.state]).toEqual([
    count,
    count ? "on" : "off",
  ]);
});

test.each([
  ["a token", { GITHUB_APP_PRIVATE_KEY: "", GITHUB_TOKEN: "token" }],
  ["no secret", { GITHUB_WEBHOOK_SECRET: "" }],
])("a site with %s does not look", async (_, settings) => {
  const { site } = behindHook(settings);
  await site.runMinutes(12);
  expect(site.sent({ service: "github" })).toEqual([]);
});

test("looking costs 12 requests to GitHub an hour, doubled ticks or not", async () => {
  const { site } = behindHook();
  await site.runMinutes(60, () => [{}, {}]);
  expect(site.sent({ service: "github" })).toHaveLength(12);
});

test("a look that hangs delays no dispatch and no heartbeat", async () => {
  const { site, send } = behindHook();
  site.fault = ({ path }) => path.startsWith("/app/hook") && { delayMs: HOUR };
  send(SECOND, comment(1));
  await site.runMinutes(1);
  expect([site.runSeconds, await site.health()]).toEqual([[60], 200]);
});
