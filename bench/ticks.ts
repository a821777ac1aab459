import { creditsFor, MONTH_MS } from "../src/simulator/credits.ts";
import { MINUTE } from "../src/time.ts";
import { asApp } from "../test/support/fake-github.ts";
import { times } from "../test/support/random.ts";
import { BATCH } from "../test/support/site.ts";
import { type Cost, columnsOf, median, show, size, sum, typicalCostOf } from "./measure.ts";
import { DESIGNS, nextTick, pushes, withSite } from "./sites.ts";

const TICKS_A_MONTH = MONTH_MS / MINUTE;

async function idle(): Promise<void> {
  const rows = [];
  for (const design of DESIGNS) {
    for (const known of [0, 1000, 10_000]) {
      rows.push(
        await withSite(design, BATCH, async (site) => {
          if (design === "naive")
            for (const index of times(known))
              site.blobs.put(`acme/widgets/${index}`, '{"lastEventAt":1,"lastDispatchAt":2}');
          else await site.deliverAll(pushes(known)).then(() => site.runMinutes(60));
          const cost = await typicalCostOf(site, () => site.startTick());
          const { status } = site.ticks.at(-1);
          return {
            Design: design,
            Known: known,
            ms: status === 504 ? "killed at 30 s" : cost.ms,
            "Store requests": cost.storeRequests,
            Bytes: size(cost.bytes),
            "Credits a month": creditsFor(TICKS_A_MONTH, TICKS_A_MONTH * cost.ms),
          };
        }),
      );
    }
  }
  show("Idle tick", rows);

  const settings = { ...asApp(), URL: "https://site.localhost" };
  const credits = await withSite("debouncer", settings, async (site) => {
    const costs: Cost[] = [];
    for (const _ of times(70)) costs.push(await nextTick(site));
    return creditsFor(
      TICKS_A_MONTH,
      (TICKS_A_MONTH * sum(costs.slice(10).map(({ ms }) => ms))) / 60,
    );
  });
  show("Idle site with an App, which looks for missed deliveries", [
    { "Credits a month": credits },
  ]);
}

async function busy(): Promise<void> {
  const rows = [];
  for (const [name, design, settings] of [
    ["debouncer", "debouncer", {}],
    ["batching", "debouncer", BATCH],
    ["naive", "naive", {}],
  ] as const) {
    for (const changed of [1000, 10_000]) {
      rows.push(
        await withSite(design, settings, async (site) => {
          await site.deliverAll(pushes(changed));
          const costs: Cost[] = [];
          const refreshed = (): number => new Set(site.github.refreshed()).size;
          for (let before = -1; refreshed() < changed && refreshed() > before; ) {
            before = refreshed();
            costs.push(await nextTick(site));
          }
          const total = (field: keyof Cost): number => sum(costs.map((cost) => cost[field]));
          return {
            Design: name,
            Changed: changed,
            Refreshed: refreshed(),
            Ticks: costs.length,
            Killed: site.ticks.filter(({ status }) => status === 504).length,
            "Longest, s": Math.max(...costs.map(({ ms }) => ms)) / 1000,
            "Total, s": total("ms") / 1000,
            "Store requests": total("storeRequests"),
            "GitHub requests": total("githubRequests"),
            Bytes: size(total("bytes")),
            "Heap growth a tick": size(median(costs.map(({ heapBytes }) => heapBytes))),
          };
        }),
      );
    }
  }
  show("Busy ticks", rows);
}

export async function ticks(): Promise<void> {
  await idle();
  await busy();
}

export async function operator(): Promise<void> {
  const rows = [];
  for (const pending of [1000, 10_000]) {
    await withSite("debouncer", { DISPATCH_MAX_PER_MINUTE: "1" }, async (site) => {
      await site.deliverAll(pushes(pending));
      await site.runMinutes(3);
      for (const path of [
        "/health",
        "/api/status",
        "/",
        "/?q=acme/repo-0",
        "/api/pulls/acme/repo-0/1",
      ]) {
        const cost = await typicalCostOf(site, () => site.request(path));
        rows.push({
          Route: `\`${path}\``,
          Pending: pending,
          ...columnsOf(cost),
          Answer: size((await site.get(path)).text.length),
        });
      }
    });
  }
  show("Operator routes", rows);
}
