import { expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { pageWhen } from "../support/page-states.ts";

async function luminanceOf(element, property) {
  const colour = await element.evaluate((each, name) => getComputedStyle(each)[name], property);
  const [red, green, blue] = colour
    .match(/\d+/g)
    .map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
}

test.each([
  ["empty", "Healthy", ["No events yet"]],
  ["busy", "Healthy", ["Held", "Pending", "The last 50 dispatches"]],
  ["failing", "Needs attention", ["Failing", "Runs that did not succeed", "Recent dispatches"]],
  ["found", "Needs attention", [expect.stringContaining("#12340")]],
  ["paused", "Paused", ["Held the oldest 50 of 60"]],
  ["store-down", "Needs attention", []],
  ["feed-only", "Healthy", []],
])(
  "the page is readable when %s: wide and narrow, light and dark",
  async (state, headline, sections) => {
    const html = await pageWhen(state);
    const page = await openPage();
    await page.setContent(html);
    expect([
      await page.locator("h1").innerText(),
      await page.locator("h2").allInnerTexts(),
    ]).toEqual([headline, sections]);

    for (const width of [1000, 320]) {
      for (const colorScheme of ["light", "dark"]) {
        await page.setViewportSize({ width, height: 900 });
        await page.emulateMedia({ colorScheme });
        const folder = process.env.SCREENSHOTS;
        if (folder)
          await page.screenshot({ path: `${folder}/${state}-${width}-${colorScheme}.png` });
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
        const heights = await page
          .locator(".key, .counts dt")
          .evaluateAll((all) => all.map((each) => each.offsetHeight));
        expect(heights.filter((height) => height > 30)).toEqual([]);

        const card = await luminanceOf(page.locator("header"), "backgroundColor");
        expect(card < 0.5).toBe(colorScheme === "dark");
        for (const element of (await page.locator("h1, samp, .dim, a").all()).slice(0, 12)) {
          const text = await luminanceOf(element, "color");
          expect(Math.max(text / card, card / text)).toBeGreaterThan(4.5);
        }
      }
    }
  },
);
