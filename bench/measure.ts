import { spawnSync } from "node:child_process";
import { print, table } from "../src/cli/output.ts";
import type { TestSite } from "../test/support/site.ts";

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;
export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
export const figure = (value: number): string =>
  Number(value.toPrecision(value < 1000 ? 3 : 4)).toLocaleString("en", {
    maximumFractionDigits: 3,
  });
export const size = (bytes: number): string =>
  bytes < 1e6 ? `${figure(bytes / 1e3)} KB` : `${figure(bytes / 1e6)} MB`;

/** Prints rows as a Markdown table, ready for the docs. */
export function show(title: string, rows: Record<string, string | number>[]): void {
  const names = Object.keys(rows[0] ?? {});
  const cells = rows.map((row) =>
    Object.values(row).map((cell) => (typeof cell === "number" ? figure(cell) : cell)),
  );
  const lines = [names, names.map(() => "---"), ...cells].map((row) => [
    ...row.map((cell) => `| ${cell}`),
    "|",
  ]);
  print("", `### ${title}`, "", ...table(lines));
}

export interface Cost {
  /** Virtual time spent waiting for the fakes, plus real time spent computing, theirs included. */
  ms: number;
  cpuMs: number;
  storeRequests: number;
  githubRequests: number;
  bytes: number;
  heapBytes: number;
}

export async function costOf(site: TestSite, action: () => Promise<unknown>): Promise<Cost> {
  site.requests = [];
  site.lines = [];
  gc?.();
  const before = {
    virtual: site.elapsed,
    heap: process.memoryUsage().heapUsed,
    real: performance.now(),
  };
  await site.wait(action());
  const cpuMs = performance.now() - before.real;
  return {
    ms: site.elapsed - before.virtual + cpuMs,
    cpuMs,
    storeRequests: site.sent({ service: "store" }).length,
    githubRequests: site.sent({ service: "github" }).length,
    bytes: sum(site.requests.map(({ bytes }) => bytes)),
    heapBytes: Math.max(0, process.memoryUsage().heapUsed - before.heap),
  };
}

/** The middle one, by time, of five goes. */
export async function typicalCostOf(site: TestSite, action: () => Promise<unknown>): Promise<Cost> {
  const costs: Cost[] = [];
  while (costs.length < 5) costs.push(await costOf(site, action));
  return costs.sort((a, b) => a.ms - b.ms)[2];
}

export const columnsOf = ({
  ms,
  storeRequests,
  githubRequests,
  bytes,
  heapBytes,
}: Cost): Record<string, string | number> => ({
  ms,
  "Store requests": storeRequests,
  "GitHub requests": githubRequests,
  Bytes: size(bytes),
  "Heap growth": size(heapBytes),
});

const REPORT_MEMORY = `data:text/javascript,process.on("exit",()=>process.stderr.write(String(process.resourceUsage().maxRSS)))`;

/** Runs Node as a process, and throws unless it succeeds. */
export function runNode(args: string[]): { ms: number; peakBytes: number; stdout: string } {
  const startedAt = performance.now();
  // A forked process starts with its parent's peak memory, so a small shell does the forking.
  const command = [
    "-c",
    '"$@"; exit $?',
    "sh",
    process.execPath,
    "--import",
    REPORT_MEMORY,
    ...args,
  ];
  const { status, stdout, stderr } = spawnSync("sh", command, { encoding: "utf8" });
  if (status !== 0) throw new Error(`node ${args.join(" ")} failed: ${stderr}`);
  return {
    ms: performance.now() - startedAt,
    peakBytes: Number(stderr.trim().split("\n").at(-1)) * 1024,
    stdout,
  };
}
