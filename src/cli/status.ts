import * as v from "valibot";
import { lastTickIn, noticesOf, waitingIn } from "../operator/notices.ts";
import { describeSaving } from "../operator/saving.ts";
import type { Status } from "../operator/status.ts";
import type { State } from "../operator/waiting.ts";
import { duration, fromNow } from "../time.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions } from "./remote.ts";

const RECENT_SHOWN = 10;

export async function status(options: RemoteOptions): Promise<void> {
  const answer = await fetchStatus(new Remote(options.url));
  report(answer, options, answer.healthy, () => [
    ...describeHealth(answer),
    ...describeLists(answer),
  ]);
}

export const fetchStatus = (remote: Remote): Promise<Status> =>
  remote.ask("GET", "/api/status", { healthy: v.boolean() });

function describeHealth(answer: Status): string[] {
  const { headline, problems, warnings, counts, day, week, recovery, feedOnly } = answer;
  if (!headline)
    throw new Error("The site runs an earlier release. Deploy this one, or add --json.");
  const tick = lastTickIn(answer);
  const waiting =
    counts && ` ${counts.pending} pending, ${counts.held} held, ${counts.failing} failing.`;
  const figures = [
    day && describeSaving("day", day, waitingIn(answer)),
    week && describeSaving("week", week, waitingIn(answer)),
    recovery?.reason,
  ];
  return [
    `${headline}. Last tick: ${tick}.${(!feedOnly && waiting) || ""}`,
    ...[...problems, ...warnings].map(({ reason, detail }) => `! ${reason} ${detail ?? ""}`),
    ...noticesOf(answer),
    ...(feedOnly || !counts ? [] : ["", ...figures.filter((line) => typeof line === "string")]),
  ];
}

function section(title: string, rows: string[][], total: number, which: string): string[] {
  if (rows.length === 0) return [];
  const cut = total > rows.length ? ` (the ${which} ${rows.length} of ${total})` : "";
  return ["", title + cut, ...table(rows.map((row) => ["", ...row]))];
}

function describeLists(answer: Status): string[] {
  const { counts, recent } = answer;
  if (!counts) return [];
  const ago = (time: string): string => fromNow(time, Date.parse(answer.at));
  function waiting(title: string, state: State): string[] {
    const rows = answer[state].map(({ key, dueAt, reason, error }) => [
      key,
      dueAt ? `due ${ago(dueAt)}` : "",
      `${reason} ${error ?? ""}`,
    ]);
    return section(title, rows, counts?.[state] ?? 0, "oldest");
  }
  const failedRuns = answer.failedRuns.map(({ key, at, reason, run }) => [
    key,
    ago(at),
    `${reason} ${run ?? ""}`,
  ]);
  const loops = answer.loops.map(({ key, reason }) => [key, reason]);
  const sent = recent
    .slice(0, RECENT_SHOWN)
    .map(({ key, at, waitedMs, why, run, dryRun, conclusion }) => [
      key,
      ago(at),
      `after ${duration(waitedMs)} (${why})`,
      dryRun ? "dry run" : (conclusion ?? ""),
      run ?? "",
    ]);
  return [
    ...waiting("Failing", "failing"),
    ...section("Runs that did not succeed", failedRuns, counts.failedRuns, "latest"),
    ...section("Probably looping", loops, counts.loops, "first"),
    ...waiting("Held", "held"),
    ...waiting("Pending", "pending"),
    ...section("Recent dispatches", sent, recent.length, "latest"),
  ];
}
