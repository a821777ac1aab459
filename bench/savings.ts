import { basename } from "node:path";
import { readText } from "../src/cli/files.ts";
import { compare } from "../src/simulator/compare.ts";
import { parseTrace } from "../src/simulator/trace.ts";
import { BATCH } from "../test/support/site.ts";
import { generateTrace } from "./generate.ts";
import { figure, show } from "./measure.ts";
import { pushes, withSite } from "./sites.ts";

export async function savings(files: string[]): Promise<void> {
  const traces = [
    ...[101, 202].map((seed) => ({
      name: `generated, seed ${seed}`,
      events: generateTrace(seed, 10_000),
    })),
    ...files.map((file) => ({
      name: basename(file).replace(/\.\w+$/, ""),
      events: parseTrace(readText(file)),
    })),
  ];
  const rows = [];
  for (const { name, events } of traces) {
    const { policies } = await compare(events);
    const [plain, defaults, fast] = ["Trailing", "Debouncer", "Wait for checks, 5"].map((start) =>
      policies.find((each) => each.name.startsWith(start)),
    );
    const describe = ({ runs, medianDelaySeconds }: typeof plain): string =>
      `${runs} runs, ${Math.round(medianDelaySeconds)} s`;
    rows.push({
      Trace: name,
      Events: String(events.length),
      Suites: `${Math.round((100 * events.filter(({ event }) => event === "check_suite").length) / events.length)}%`,
      "Plain 45 s": describe(plain),
      Defaults: describe(defaults),
      "Checks, 5 s": describe(fast),
      "Fewer runs": `${figure(plain.runs / fast.runs)}x`,
      "Sooner, median": `${figure(plain.medianDelaySeconds / fast.medianDelaySeconds)}x`,
      "Sooner, p95": `${figure(plain.p95DelaySeconds / fast.p95DelaySeconds)}x`,
      Missed: defaults.missed + fast.missed,
    });
  }
  show("Runs and median delay of news", rows);

  const atOnce = [];
  for (const [name, settings] of Object.entries({ Defaults: {}, Batching: BATCH })) {
    atOnce.push(
      await withSite("debouncer", settings, async (site) => {
        await site.deliverAll(pushes(500));
        await site.runMinutes(12);
        return {
          Settings: name,
          Refreshed: site.github.refreshed().length,
          Runs: site.github.runs.length,
          "Last run after, s": site.runSeconds.at(-1),
        };
      }),
    );
  }
  show("500 pull requests at once", atOnce);
}
