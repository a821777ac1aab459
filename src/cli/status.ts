import * as v from "valibot";
import { scopeName } from "../keys.ts";
import type { Status } from "../operator/status.ts";
import { duration, fromNow } from "../time.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions } from "./remote.ts";

const RECENT_SHOWN = 10;

export async function status(options: RemoteOptions): Promise<void> {
  const answer = await fetchStatus(new Remote(options.url));
  report(answer, options, answer.healthy, () => describe(answer));
}

export const fetchStatus = (remote: Remote): Promise<Status> =>
  remote.ask("GET", "/api/status", { healthy: v.boolean() });

function describe(answer: Status): string[] {
  const { healthy, problems, paused, counts, lastTick, loops, recent } = answer;
  const now = Date.parse(answer.at);
  const section = (title: string, rows: string[][]): string[] =>
    rows.length === 0 ? [] : ["", title, ...table(rows.map((row) => ["", ...row]))];
  const waiting = (title: string, state: keyof Status["counts"]): string[] =>
    section(
      counts[state] > answer[state].length
        ? `${title} (the oldest ${answer[state].length} of ${counts[state]})`
        : title,
      answer[state].map(({ key, dueAt, reason, error }) => [
        key,
        dueAt ? `due ${fromNow(dueAt, now)}` : "",
        `${reason} ${error ?? ""}`,
      ]),
    );

  return [
    `${healthy ? "Healthy" : "Needs attention"}. Last tick: ${lastTick ? fromNow(lastTick.at, now) : "none"}. ` +
      `${counts.pending} pending, ${counts.held} held, ${counts.failing} failing.`,
    ...problems.map(({ reason, detail }) => `! ${reason} ${detail ?? ""}`),
    ...(paused.length > 0 ? [`Paused: ${paused.map(scopeName).join(", ")}`] : []),
    ...(answer.dryRun ? ["DISPATCH_DRY_RUN is on, so no run is started."] : []),
    ...waiting("Failing", "failing"),
    ...section(
      "Probably looping",
      loops.map(({ key, reason }) => [key, reason]),
    ),
    ...waiting("Held", "held"),
    ...waiting("Pending", "pending"),
    ...section(
      "Recent dispatches",
      recent
        .slice(0, RECENT_SHOWN)
        .map(({ key, at, waitedMs, why, run, dryRun }) => [
          key,
          fromNow(at, now),
          `after ${duration(waitedMs)} (${why})`,
          dryRun ? "dry run" : (run ?? ""),
        ]),
    ),
  ];
}
