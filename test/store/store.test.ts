import { readFileSync } from "node:fs";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { FEED as FEED_DOCUMENT } from "../../src/feed/rows.ts";
import { HEARTBEAT } from "../../src/flush/heartbeat.ts";
import { LEDGER } from "../../src/flush/ledger.ts";
import { netlifyBlobs } from "../../src/store/blobs.ts";
import { isClosed, MARK, MAX_IDS_PER_MARK, markKey, parseMarkKey } from "../../src/store/marks.ts";
import { update } from "../../src/store/update.ts";
import { MINUTE } from "../../src/time.ts";
import { shaOf } from "../support/payloads.ts";
import { times } from "../support/random.ts";
import { FEED, TestSite } from "../support/site.ts";

const openStore = () => netlifyBlobs({ fetch, now: Date.now })(Date.now() + MINUTE);
const COUNTER = {
  key: "counter",
  schema: v.object({ revision: v.string(), count: v.number() }),
  empty: () => ({ revision: "", count: 0 }),
};

test("of two create-only writes, one wins", async () => {
  const site = new TestSite();
  const write = (count) => openStore().write("counter", COUNTER, { count }, { onlyIfNew: true });
  expect((await site.wait(Promise.all([write(1), write(2)]))).filter(Boolean)).toHaveLength(1);
});

test("racing updates each apply once", async () => {
  const site = new TestSite();
  await site.wait(
    Promise.all(times(6).map(() => update(openStore(), COUNTER, (counter) => ++counter.count > 0))),
  );
  expect(site.blobs.json("counter")).toMatchObject({ format: 1, count: 6 });
});

describe("a mark's key", () => {
  const names = fc.record({
    repo: fc
      .stringMatching(/^[a-z0-9_-]{1,39}\/[a-z0-9_.-]{1,100}$/, { size: "max" })
      .filter((repo) => !/\/\.\.?$/.test(repo)),
    topic: fc.constantFrom("pull", "checks", "collaborators"),
    effect: fc.constantFrom("change", "fork-failed", "none"),
    ids: fc.array(fc.integer({ min: 1, max: 2 ** 31 }), {
      maxLength: MAX_IDS_PER_MARK,
      size: "max",
    }),
    sha: fc.option(fc.stringMatching(/^[0-9a-f]{40,64}$/), { nil: undefined }),
    bot: fc.option(fc.stringMatching(/^[a-z0-9_-]{1,60}$/, { size: "max" }), { nil: undefined }),
    movedAt: fc.option(fc.integer({ min: 0, max: 4e12 }), { nil: undefined }),
  });

  test("gives back its name, survives a URL and fits Blobs' limit", () => {
    fc.assert(
      fc.property(names, fc.integer({ min: 0, max: 4e12 }), (name, at) => {
        const key = markKey(name, at);
        expect(parseMarkKey(key)).toEqual({ ...name });
        expect(new URL(`http://blobs.localhost/${key}`).pathname).toBe(`/${key}`);
        expect(key.length).toBeLessThanOrEqual(600);
        expect([isClosed(key, at + 10 * MINUTE), isClosed(key, at + 15 * MINUTE)]).toEqual([
          false,
          true,
        ]);
      }),
      { numRuns: 500 },
    );
  });

  test("that is garbled is refused, or read as a name that spells a readable key", () => {
    fc.assert(
      fc.property(names, fc.nat(150), fc.string({ unit: "binary" }), (name, at, noise) => {
        const key = markKey(name, 0);
        const parsed = parseMarkKey(key.slice(0, at) + noise + key.slice(at + 1));
        if (parsed) expect(parseMarkKey(markKey(parsed, 0))).toEqual(parsed);
      }),
      { numRuns: 2000 },
    );
  });
});

// The fixture is a store as format 1 wrote it. It must never change: add another for each new format.
describe("a store of format 1", () => {
  const stored = JSON.parse(readFileSync("test/store/format-1.json", "utf8"));
  function openSite() {
    const site = new TestSite(FEED);
    for (const [key, document] of Object.entries(stored))
      site.blobs.put(key, JSON.stringify(document));
    return site;
  }

  test.each(Object.keys(stored))("opens %s whole", async (key) => {
    const site = openSite();
    const kind = [LEDGER, FEED_DOCUMENT, HEARTBEAT].find((each) => each.key === key) ?? MARK;
    const { value } = await site.wait(openStore().read(key, kind));
    expect({ format: 1, ...JSON.parse(JSON.stringify(value)) }).toEqual(stored[key]);
  });

  test("has its pending work carried on", async () => {
    const site = openSite();
    await site.post("/api/resume");
    site.fault = ({ kind }) => kind === "lookup" && { status: 404 };
    await site.runMinutes(40);
    expect(new Set(site.github.refreshed())).toEqual(new Set([1, 2, 3, 4, 5, shaOf(9)]));
  });
});
