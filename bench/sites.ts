import { readIntakeSettings } from "../src/config/intake.ts";
import { parsePayload } from "../src/intake/payload.ts";
import { planDelivery } from "../src/intake/plan.ts";
import { FORMAT } from "../src/store/store.ts";
import { MINUTE } from "../src/time.ts";
import { cleanUp } from "../test/support/cleanup.ts";
import { push } from "../test/support/payloads.ts";
import { times } from "../test/support/random.ts";
import { TestSite } from "../test/support/site.ts";
import { type Cost, costOf } from "./measure.ts";
import { NAIVE } from "./naive.ts";

export type Design = "debouncer" | "naive";
export const DESIGNS: Design[] = ["debouncer", "naive"];
export const BATCH = { DISPATCH_BATCH: "true" };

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

/** Writes the marks that the webhook would, without its HTTP, for rates that would take too long to deliver. */
export function mark(site: TestSite, events: ReturnType<typeof push>[]): void {
  const settings = readIntakeSettings(process.env);
  for (const { name, payload } of events) {
    const delivery = {
      id: crypto.randomUUID(),
      event: name,
      payload: parsePayload(payload),
      at: Date.now(),
    };
    for (const { key, body } of planDelivery(delivery, settings).marks)
      site.blobs.put(key, JSON.stringify({ format: FORMAT, ...body }));
  }
}

export async function nextTick(site: TestSite): Promise<Cost> {
  await site.pass(MINUTE - (site.elapsed % MINUTE));
  return costOf(site, () => site.startTick());
}
