import { MINUTE } from "../src/time.ts";
import { cleanUp } from "../test/support/cleanup.ts";
import { push } from "../test/support/payloads.ts";
import { times } from "../test/support/random.ts";
import { TestSite } from "../test/support/site.ts";
import { type Cost, costOf } from "./measure.ts";
import { NAIVE } from "./naive.ts";

export type Design = "debouncer" | "naive";
export const DESIGNS: Design[] = ["debouncer", "naive"];

export async function withSite<T>(
  design: Design,
  settings: object,
  use: (site: TestSite) => Promise<T>,
): Promise<T> {
  const site = new TestSite(settings);
  if (design === "naive") Object.assign(site.functions, NAIVE);
  try {
    return await use(site);
  } finally {
    await cleanUp();
  }
}

export const pushes = (count: number): ReturnType<typeof push>[] =>
  times(count).map((index) => push(index + 1, { repo: `acme/repo-${index % 50}` }));

export async function nextTick(site: TestSite): Promise<Cost> {
  await site.pass(MINUTE - (site.elapsed % MINUTE));
  return costOf(site, () => site.startTick());
}
