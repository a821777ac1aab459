import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createFeedToken } from "../../src/feed/token.ts";
import { openPage } from "../support/browser.ts";
import { deliveryOf, event } from "../support/payloads.ts";
import { listen, startDeployment } from "../support/processes.ts";
import { FEED } from "../support/site.ts";

const DASHBOARD = `<!doctype html><ul></ul><script type="module">
  import { watchChanges } from "/client.js";
  const show = (text) => document.querySelector("ul").appendChild(document.createElement("li")).append(text);
  watchChanges({
    url: new URLSearchParams(location.search).get("feed"),
    getToken: async () => (await fetch("/token")).text(),
    onChange: (entities) => show(entities.join()),
    onExpired: () => show("expired"),
  });
</script>`;

test("a page on another origin refreshes after a change to an issue, and again after a second", async () => {
  // The first token has already expired.
  const lifetimes = [-1, 3600];
  const dashboard = await listen(async ({ url }) => {
    if (url.endsWith("/token")) {
      return new Response(
        await createFeedToken({
          secret: FEED.FEED_SECRET,
          repos: ["acme/*"],
          expiresInSeconds: lifetimes.shift(),
        }),
      );
    }
    const [body, type] = url.endsWith("/client.js")
      ? [readFileSync("dist/feed/client.js"), "text/javascript"]
      : [DASHBOARD, "text/html"];
    return new Response(body, { headers: { "content-type": type } });
  });
  const { origin } = await startDeployment({ ...FEED, FEED_ALLOWED_ORIGINS: dashboard });
  const page = await openPage();
  await page.goto(`${dashboard}/?feed=${origin}/changes`);
  // Focus cuts short the back-off that follows the refusal. Having started late, the page is told to fetch everything.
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
