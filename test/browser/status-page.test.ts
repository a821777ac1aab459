import { expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { comment, deliveryOf } from "../support/payloads.ts";
import { startDeployment } from "../support/processes.ts";
import { ADMIN_TOKEN } from "../support/site.ts";

test("the page opens with the Basic prompt, helps while empty, and finds a pull request with no scripts", async () => {
  const { origin, run } = await startDeployment();
  const page = await openPage({
    javaScriptEnabled: false,
    httpCredentials: { username: "anyone", password: ADMIN_TOKEN },
  });
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  await page.goto(origin);
  expect(await page.locator("h1").innerText()).toBe("Healthy");
  expect(await page.locator("main").innerText()).toContain("debouncer doctor");

  await fetch(deliveryOf(comment(7), { origin }));
  await run(["flush"]);
  await page.reload();
  expect(await page.locator("li").innerText()).toContain("acme/widgets#7");
  expect(await page.getByRole("link", { name: "see the run" }).getAttribute("href")).toContain(
    "/actions/runs/1",
  );
  await page.getByRole("searchbox").fill("https://github.com/acme/widgets/pull/7");
  await page.getByRole("button", { name: "Find" }).click();
  expect(await page.locator(".story").innerText()).toContain(
    "A dispatch has covered its last event",
  );
  expect(complaints).toEqual([]);
});
