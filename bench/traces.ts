import { basename } from "node:path";
import { readText } from "../src/cli/files.ts";
import type { TraceEvent } from "../src/simulator/event.ts";
import { parseTrace } from "../src/simulator/trace.ts";
import { generateTrace } from "./generate.ts";

/** Generated traffic, and the traces that were named on the command line. */
export const tracesOf = (files: string[]): { name: string; events: TraceEvent[] }[] => [
  ...files.map((file) => ({
    name: basename(file).replace(/\.\w+$/, ""),
    events: parseTrace(readText(file)),
  })),
  { name: "generated", events: generateTrace(101, 10_000) },
];

/** The mean over the commits that had any suite. */
export function suitesPerPush(events: TraceEvent[]): number {
  const suites = events.filter(({ event }) => event === "check_suite");
  return Math.round(suites.length / new Set(suites.map(({ sha }) => sha)).size) || 0;
}
