import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../src/time.ts";
import { START } from "../support/clock.ts";
import { comment, shaOf, suite } from "../support/payloads.ts";
import { CHECKS, FEED, TestSite } from "../support/site.ts";

// The fixture is a store as format 1 wrote it, two and a half minutes after the tests' clock
// starts. It must never change: add another for each new format.
const stored = JSON.parse(readFileSync("test/store/format-1.json", "utf8"));
const lastRunOf = (id) => `http://github.localhost/acme/automation/actions/runs/${id}`;

async function reopen(ledgerFields = {}) {
  const site = new TestSite({ ...FEED, ...CHECKS });
  const tab = await site.openTab();
  await site.pass(2.6 * MINUTE);
  const documents = { ...stored, ledger: { ...stored.ledger, ...ledgerFields } };
  const metadata = `b64;${btoa('{"format":1,"feedGap":false,"idleUntilAt":0}')}`;
  for (const [key, document] of Object.entries(documents)) {
    site.blobs.put(key, JSON.stringify(document), key === "ledger" ? metadata : undefined);
  }
  const run = { repo: "acme/automation", at: START + MINUTE, runMs: 30_000, targets: [] };
  for (const id of [1, 2])
    site.github.runs.push({ ...run, id, startsAt: START + 5 * MINUTE, conclusion: "success" });
  site.github.suites.set(shaOf(2), [{ endsAt: Number.POSITIVE_INFINITY }]);
  tab.cursor = `${stored.feed.epoch}.${stored.feed.counter}`;
  return { site, tab };
}

describe("a store of format 1", () => {
  test("tells the same story before a tick has rewritten it, and after", async () => {
    const { site } = await reopen();
    const expected = {
      healthy: true,
      paused: ["acme/widgets#4"],
      failing: [{ key: "acme/widgets#3", attempts: 2, dueAt: "2027-03-01T12:03:55.000Z" }],
      held: expect.arrayContaining([
        expect.objectContaining({
          key: "acme/widgets#2",
          waitsFor: "hold",
          dueAt: "2027-03-01T12:31:00.000Z",
        }),
        expect.objectContaining({ key: "acme/widgets#4", waitsFor: "resume" }),
      ]),
      recent: [{ run: lastRunOf(2) }, { run: lastRunOf(1) }],
      week: { runs: 2, partial: true },
    };
    expect([await site.status(), await site.health()]).toMatchObject([expected, 200]);
    await site.runMinutes(1);
    expect(await site.status()).toMatchObject(expected);
    expect(site.blobs.json("ledger")).toMatchObject({ format: 2 });
  });

  test("has its waiting work, its failure, its pause and its unread marks carried on", async () => {
    const { site } = await reopen();
    await site.runMinutes(35);
    // The run that 1 waited behind has covered it, and 6 was done.
    expect(site.github.refreshed().sort()).toEqual([shaOf(9), 2, 3, 5].sort());
    await site.post("/api/resume");
    await site.runMinutes(1);
    expect([site.github.refreshed().at(-1), site.blobs.keys("marks/")]).toEqual([4, []]);
  });

  test("keeps its fork pairings, and its open cursors", async () => {
    const { site, tab } = await reopen();
    expect(await tab.poll()).toMatchObject({
      expired: false,
      entities: expect.arrayContaining(["pull:acme/widgets#5"]),
    });
    await site.runMinutes(10);
    await site.deliver(suite(1, { fork: true, branch: "main" }));
    await site.runMinutes(2);
    expect(site.github.refreshed().at(-1)).toBe(1);
  });

  test("has its runs followed, so that a cancelled one is sent again", async () => {
    const { site } = await reopen();
    site.github.cancel(site.github.runs[1]);
    await site.runMinutes(3);
    expect(site.github.refreshed()).toContain(6);
  });

  test("keeps a rate limit, a lease and a flush", async () => {
    const rateLimit = { untilAt: START + 6.5 * MINUTE, error: "GitHub answered 429" };
    const lease = { id: "earlier", untilAt: START + 3.2 * MINUTE };
    const { site } = await reopen({ rateLimit, lease, flushes: ["acme/widgets#2"] });
    await site.runMinutes(1);
    expect(site.blobs.json("ledger").format).toBe(1);
    await site.runMinutes(4);
    expect([site.dispatchMinutes[2], site.github.refreshed()[0]]).toEqual([7, 2]);
  });

  test("may still be written to by an instance of the earlier release", async () => {
    const site = new TestSite();
    await site.deliver(comment(1));
    await site.runMinutes(2);
    const key = Object.keys(stored).find((each) => each.includes("/5/"));
    site.blobs.put(key, JSON.stringify({ ...stored[key], unscreened: true }));
    await site.pass(HOUR);
    await site.runMinutes(1);
    expect([site.github.refreshed(), site.blobs.keys("marks/")]).toEqual([[1, 5], []]);
  });
});
