import { expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { pageAfterBusyDay } from "../support/busy-day.ts";

test.each([
  ["a desktop in light mode", { viewport: { width: 1000, height: 860 }, colorScheme: "light" }],
  [
    "a phone in dark mode",
    { viewport: { width: 340, height: 860 }, colorScheme: "dark", isMobile: true },
  ],
])("a busy page is readable on %s", async (_, options) => {
  const html = await pageAfterBusyDay();
  const page = await openPage(options);
  await page.setContent(html);
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/status-${options.colorScheme}.png` });

  expect(await page.locator("h2").allInnerTexts()).toEqual([
    "Failing",
    "Held",
    "Pending",
    "Recent dispatches",
  ]);
  expect(await page.locator(".bars i").count()).toBe(48);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(
    options.viewport.width,
  );

  const luminanceOf = async (selector, property) => {
    const colour = await page
      .locator(selector)
      .first()
      .evaluate((element, name) => getComputedStyle(element)[name], property);
    const [red, green, blue] = colour
      .match(/\d+/g)
      .map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const card = await luminanceOf(".card", "backgroundColor");
  expect(card < 0.5).toBe(options.colorScheme === "dark");
  for (const selector of ["h1", "li b", "li code", ".dim", "a"]) {
    const text = await luminanceOf(selector, "color");
    expect(Math.max(text / card, card / text)).toBeGreaterThan(4.5);
  }
});
