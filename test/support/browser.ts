import { execSync } from "node:child_process";
import { chromium } from "playwright-core";
import { onCleanUp } from "./cleanup.ts";

/** A page in the Chromium on PATH, or the one that CHROMIUM names. */
export async function openPage(options = {}) {
  const executablePath =
    process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-quic", "--disable-gpu"],
  });
  onCleanUp(() => browser.close());
  return browser.newPage(options);
}
