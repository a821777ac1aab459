import { writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { readCredentials } from "../config/credentials.ts";
import { hasCredentials } from "../config/intake.ts";
import { DAY, duration } from "../time.ts";
import { loadEnv, readText } from "./files.ts";
import { connect, explain, repoOption } from "./github.ts";
import { type OutputOptions, report, table } from "./output.ts";
import { renderSvg } from "./simulator/chart.ts";
import { type Comparison, compare } from "./simulator/compare.ts";
import type { TraceEvent } from "./simulator/event.ts";
import { fetchTrace } from "./simulator/history.ts";
import { parseTrace } from "./simulator/trace.ts";

const MAX_DAYS = 90;

interface Options extends OutputOptions {
  repo?: string;
  days: string;
  svg?: string;
}

export async function simulate(file: string | undefined, options: Options): Promise<void> {
  if (Boolean(file) === Boolean(options.repo))
    throw new Error("Give either a file or --repo owner/name.");
  // With memory to spare, V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  const events = file ? parseTrace(readText(file === "-" ? 0 : file)) : await download(options);
  const comparison = await compare(events);
  if (options.svg) writeFileSync(options.svg, renderSvg(comparison));
  report(comparison, options, true, () => describe(comparison));
}

async function download(options: Options): Promise<TraceEvent[]> {
  const repo = repoOption(options.repo ?? "");
  const days = Number(options.days);
  if (!(days > 0 && days <= MAX_DAYS))
    throw new Error(`--days must be a number above 0, and ${MAX_DAYS} at most.`);
  const env = loadEnv();
  const clients = connect(env, hasCredentials(env) ? readCredentials(env) : undefined);
  const { isTTY } = process.stderr;
  const showProgress = (runs: number, share: number): void => {
    process.stderr.write(
      `Reading ${repo}: ${Math.round(share * 100)}%, ${runs} workflow runs${isTTY ? "\r" : "\n"}`,
    );
  };
  try {
    const toAt = Date.now();
    return await fetchTrace(
      await clients.forRepo(repo),
      repo,
      { fromAt: toAt - days * DAY, toAt },
      showProgress,
    );
  } catch (error) {
    throw new Error(
      `Could not read the runs of ${repo}. ${explain(error)} It takes a GITHUB_TOKEN with Actions: read.`,
    );
  } finally {
    if (isTTY) process.stderr.write("\n");
  }
}

function describe({ events, ignored, news, spanMs, policies }: Comparison): string[] {
  const rows = policies.map((policy) => [
    policy.name,
    String(policy.runs),
    `${Math.round(policy.removed * 100)}%`,
    String(policy.cancelled),
    `${Math.round(policy.medianDelaySeconds)} s`,
    `${Math.round(policy.p95DelaySeconds)} s`,
    String(policy.missed),
    String(policy.creditsPerMonth),
  ]);
  return [
    `${events} events in ${duration(spanMs)}, of which ${news} are news.${ignored > 0 ? ` ${ignored} more start no run, and are left out.` : ""}`,
    "",
    ...table(
      [
        ["Policy", "Runs", "Removed", "Cancelled", "Median", "p95", "Missed", "Credits/month"],
        ...rows,
      ],
      1,
    ),
    "",
    "Delay runs from news (a push, comment, review, first failure or the end of CI) to the next dispatch.",
    "Missed news has no dispatch after it. Cancellations assume 50 s runs. Credits are an estimate.",
    "",
    ...table(
      policies.flatMap(({ name, settings }) => {
        const lines = Object.entries(settings ?? {}).map((setting) => setting.join("="));
        return lines.length > 0 ? [[`${name}:`, lines.join(" ")]] : [];
      }),
    ),
  ];
}
