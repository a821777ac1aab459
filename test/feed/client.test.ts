import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { watchChanges } from "../../src/feed/client.ts";
import { MINUTE, SECOND } from "../../src/time.ts";
import { replace } from "../support/cleanup.ts";
import { installClock, START, sleep } from "../support/clock.ts";

/** A page whose polls get these answers in turn, and then quiet ones. A number is a status. */
function openPage(answers = [], { hidden = false, latencyMs = 100 } = {}) {
  const clock = installClock();
  const page = { polls: [], told: [], tokens: 0, pass: (ms) => clock.until(sleep(ms)) };
  replace(globalThis, "document", Object.assign(new EventTarget(), { hidden }));
  replace(globalThis, "window", new EventTarget());
  replace(globalThis, "location", { href: "http://page.localhost/" });
  replace(globalThis, "fetch", async (url, { headers }) => {
    page.polls.push({
      at: clock.now() - START,
      since: url.searchParams.get("since"),
      token: headers.authorization,
    });
    await sleep(latencyMs);
    const answer = answers.shift();
    return typeof answer === "number"
      ? new Response("", { status: answer })
      : Response.json({ cursor: "quiet", entities: [], ...answer });
  });
  page.show = (visible) => {
    document.hidden = !visible;
    document.dispatchEvent(new Event("visibilitychange"));
  };
  page.gaps = () =>
    page.polls.slice(1).map(({ at }, index) => (at - page.polls[index].at - latencyMs) / SECOND);
  page.stop = watchChanges({
    url: "/changes",
    getToken: () => `token-${++page.tokens}`,
    onChange: (entities) => page.told.push(entities),
    onExpired: () => page.told.push("expired"),
  });
  return page;
}

test("it polls about every 15 s from its cursor, and reports changes and expiry", async () => {
  const page = openPage([
    { cursor: "a" },
    { cursor: "b", entities: ["x"] },
    { cursor: "c", expired: true },
  ]);
  await page.pass(5 * MINUTE);
  expect(page.polls.slice(0, 4).map(({ since }) => since)).toEqual([null, "a", "b", "c"]);
  expect([page.told, page.tokens]).toEqual([[["x"], "expired"], 1]);
  expect(page.gaps().every((gap) => gap >= 13.4 && gap <= 16.6)).toBe(true);
  expect(new Set(page.gaps()).size).toBeGreaterThan(5);
});

test("it rests while hidden, and polls at once on return, focus and reconnect", async () => {
  const page = openPage();
  await page.pass(SECOND);
  page.show(false);
  await page.pass(10 * MINUTE);
  expect(page.polls).toHaveLength(1);
  page.show(true);
  for (const event of ["focus", "online"]) {
    await page.pass(SECOND);
    window.dispatchEvent(new Event(event));
  }
  await page.pass(SECOND);
  expect([page.polls.length, page.told]).toEqual([4, []]);
});

test("it makes one request at a time, and none once stopped", async () => {
  const page = openPage([{ entities: ["x"] }], { latencyMs: 5 * SECOND });
  await page.pass(SECOND);
  window.dispatchEvent(new Event("focus"));
  page.stop();
  await page.pass(MINUTE);
  window.dispatchEvent(new Event("focus"));
  await page.pass(MINUTE);
  expect([page.polls.length, page.told]).toEqual([1, []]);
});

test("it backs off on errors and degraded answers, and keeps its cursor", async () => {
  const page = openPage([{ cursor: "a" }, 500, { cursor: "a", degraded: true }, 502]);
  await page.pass(5 * MINUTE);
  expect(
    page
      .gaps()
      .slice(0, 5)
      .map((gap) => Math.round(Math.log2(gap / 15)) + 0),
  ).toEqual([0, 1, 2, 3, 0]);
  expect([page.polls[4].since, page.told]).toEqual(["a", []]);
});

test("it gets a new token when refused, without spinning", async () => {
  const page = openPage([{}, 401, {}, 401, 401]);
  await page.pass(40 * SECOND);
  expect(page.polls.map(({ token }) => token.at(-1))).toEqual(["1", "1", "2", "2", "3"]);
});

test("it fetches the next page at once", async () => {
  const page = openPage([{}, { entities: ["x"], more: true }, { entities: ["y"] }]);
  await page.pass(18 * SECOND);
  expect(page.told).toEqual([["x"], ["y"]]);
});

test.each([
  ["was opened in the background", [], true],
  ["could not get its first cursor", [{ cursor: "", degraded: true }], false],
])("a page that %s is told to fetch everything again", async (_, answers, hidden) => {
  const page = openPage(answers, { hidden });
  await page.pass(MINUTE);
  page.show(true);
  await page.pass(MINUTE);
  expect(page.told).toEqual(["expired"]);
});

test("it is under 2 KB gzipped, with all that it imports", () => {
  const [{ contents }] = buildSync({
    entryPoints: ["src/feed/client.ts"],
    bundle: true,
    format: "esm",
    write: false,
  }).outputFiles;
  expect(gzipSync(contents).length).toBeLessThan(2000);
});
