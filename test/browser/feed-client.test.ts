import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createFeedToken } from "../../src/feed/token.ts";
import { openPage } from "../support/browser.ts";
import { deliveryOf, event } from "../support/payloads.ts";
import { listen, startDeployment } from "../support/processes.ts";
import { FEED } from "../support/site.ts";

const DASHBOARD = `<!doctype html><ul></ul><p></p><script type="module">
  import { watchChanges } from "/client.js";
  const show = (text) =>
    document.querySelector("ul").appendChild(document.createElement("li")).append(text);
  watchChanges({
    url: new URLSearchParams(location.search).get("feed"),
    getToken: async () => (await fetch("/token")).text(),
    onChange: (entities) => show(entities.join()),
    onExpired: () => show("expired"),
    onError: (error) => (document.querySelector("p").textContent = error.message),
  });
</script>`;

const tokenFor = (expiresInSeconds) =>
  createFeedToken({ secret: FEED.FEED_SECRET, repos: ["acme/*"], expiresInSeconds });

/** Serves the dashboard, whose token endpoint gives these answers in turn, and then good tokens. */
const serveDashboard = (tokenAnswers = []) =>
  listen(async ({ url }) => {
    if (url.endsWith("/token")) return tokenAnswers.shift() ?? new Response(await tokenFor(3600));
    const [body, type] = url.endsWith("/client.js")
      ? [readFileSync("dist/feed/client.js"), "text/javascript"]
      : [DASHBOARD, "text/html"];
    return new Response(body, { headers: { "content-type": type } });
  });

async function openDashboard(dashboard, settings) {
  const { origin } = await startDeployment(settings);
  const page = await openPage();
  await page.goto(`${dashboard}/?feed=${origin}/changes`);
  return { page, origin };
}

test("a page on another origin gets over bad tokens, and refreshes after each change", async () => {
  const dashboard = await serveDashboard([
    new Response("<!doctype html>\n<h1>Bad gateway</h1>", { status: 502 }),
    new Response(await tokenFor(-1)),
  ]);
  const settings = { ...FEED, FEED_ALLOWED_ORIGINS: dashboard };
  const { page, origin } = await openDashboard(dashboard, settings);
  // Focus cuts the back-offs short. Having started late, the page is told to fetch everything.
  const rowsAfterFocus = () =>
    page
      .evaluate(() => window.dispatchEvent(new Event("focus")))
      .then(() => page.locator("li").count());
  await expect.poll(rowsAfterFocus, { timeout: 10_000 }).toBe(1);

  for (const row of [1, 2]) {
    await fetch(
      deliveryOf(event("issues", { action: "edited", issue: { number: 3 } }), { origin }),
    );
    await page.locator("li").nth(row).waitFor({ timeout: 20_000 });
  }
  expect(await page.locator("li").allInnerTexts()).toEqual([
    "expired",
    "issue:acme/widgets#3",
    "issue:acme/widgets#3",
  ]);
});

test("a page on an origin that is not allowed is told which origin to add", async () => {
  const dashboard = await serveDashboard();
  const { page } = await openDashboard(dashboard, FEED);
  expect(await page.locator("p:not(:empty)").innerText()).toContain(
    `FEED_ALLOWED_ORIGINS holds ${dashboard}.`,
  );
});

test("a page whose feed is off is told to set FEED_SECRET", async () => {
  const dashboard = await serveDashboard();
  const { page } = await openDashboard(dashboard, { FEED_ALLOWED_ORIGINS: dashboard });
  expect(await page.locator("p:not(:empty)").innerText()).toMatch(/404.* FEED_SECRET set/);
});
