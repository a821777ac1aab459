import type { DispatchSettings } from "../config/dispatch.ts";
import type { Jobs, RunState } from "../github/runs.ts";
import { type Key, repoOf } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { HOUR, MINUTE } from "../time.ts";
import { type Entry, isPending } from "./entry.ts";
import { type BadEnd, change, type Ledger, type Run } from "./ledger.ts";
import { currentName } from "./repositories.ts";
import { workflowRepoOf } from "./target.ts";
import { TICK_JITTER_MS } from "./timing.ts";
import { hourOf } from "./totals.ts";

// What GitHub says of a run, and what that means for the entries that it was sent for.

const MAX_ASK_AGAIN_MS = 15 * MINUTE;

export const runKey = (repo: string, id: number): string => `${repo}/${id}`;

export function parseRunKey(key: string): { repo: string; id: number } {
  const cut = key.lastIndexOf("/");
  return { repo: key.slice(0, cut), id: Number(key.slice(cut + 1)) };
}

/** Where GitHub's pages are, going by a run's link. */
export const webUrlOf = (runUrl: string | undefined): string | undefined =>
  /^(https?:\/\/.+)\/[^/]+\/[^/]+\/actions\/runs\/\d+$/.exec(runUrl ?? "")?.[1];

export function runUrl({ webUrl }: Ledger, key: string | undefined): string | undefined {
  if (!key || !webUrl) return undefined;
  const { repo, id } = parseRunKey(key);
  return `${webUrl}/${repo}/actions/runs/${id}`;
}

/**
 * The run that a dispatch for this entry would queue behind, unless it is known to have started.
 */
export function runAhead(
  ledger: Ledger,
  key: Key,
  { sent }: Entry,
  settings: DispatchSettings,
): (Pick<Run, "at" | "readAt"> & { key: string }) | undefined {
  const ahead = settings.batch ? ledger.batches.get(workflowRepoOf(key, settings)) : sent?.run;
  const run = ahead === undefined ? undefined : ledger.runs.get(ahead);
  return ahead && run && !run.started ? { key: ahead, at: run.at, readAt: run.readAt } : undefined;
}

/** A run is for the commit of its dispatch, however late it starts. In doubt, the commit is new. */
export function hasNewCommit({ heads }: Ledger, key: Key, { sent, wait }: Entry): boolean {
  const head = heads.get(key);
  if (sent?.sha === undefined) return head?.movedAt !== undefined;
  const named = [...(head?.commits ?? []), ...(wait?.ci ? [wait.ci] : [])];
  return named.some(({ sha }) => sha && sha !== sent.sha && !heads.isSuperseded(key, sha));
}

/** A run that has gone on for an hour is asked after less often. */
export const nextReadAt = ({ at, readAt }: Run): number =>
  readAt - at < HOUR ? 0 : readAt + 10 * MINUTE - TICK_JITTER_MS;

/** Takes in what an answer says about a run that may still be waiting, for one of its entries. */
function observe(
  ledger: Ledger,
  key: Key,
  run: string,
  { sha, waitingAt }: { sha: string | undefined; waitingAt: number | undefined },
): void {
  const entry = ledger.entries.get(key);
  if (entry?.sent?.run !== run) return;
  const isOwnRepo = currentName(ledger, parseRunKey(run).repo) === repoOf(key);
  if (isOwnRepo && sha !== undefined && sha === entry.sent.sha) {
    change(ledger, key, { type: "ran-on-head" });
  }
  if (waitingAt !== undefined && isPending(entry) && !hasNewCommit(ledger, key, entry)) {
    change(ledger, key, { type: "witnessed", githubAt: waitingAt });
  }
}

/** Takes in a run's jobs for one entry behind it. With no answer, the run holds nothing back. */
export function recordJobs(
  ledger: Ledger,
  key: Key,
  run: string,
  jobs: Jobs | undefined,
  settings: DispatchSettings,
  now: number,
): void {
  const record = ledger.runs.get(run);
  const isWaiting = jobs?.waiting === true && record !== undefined && !record.started;
  observe(ledger, key, run, { sha: jobs?.sha, waitingAt: isWaiting ? jobs.githubAt : undefined });
  if (isWaiting) {
    // Following the run shows most starts, so asking again is only for a run of several jobs.
    const waitedMs = settings.batch ? 0 : now - record.at;
    const inMs = Math.min(Math.max(waitedMs / 2, MINUTE), MAX_ASK_AGAIN_MS) - TICK_JITTER_MS;
    change(ledger, key, { type: "run-waiting", at: now, untilAt: now + inMs });
    return;
  }
  if (record) record.started = true;
  const isOwn = ledger.entries.get(key)?.sent?.run === run;
  change(ledger, key, { type: "run-started", githubAt: isOwn ? jobs?.startedAt : undefined });
}

/** Takes in a run's state. Returns a line for each refresh that did not end in success. */
export function recordRun(
  ledger: Ledger,
  run: string,
  state: RunState,
  githubAt: number | undefined,
  now: number,
): LogLine[] {
  const record = ledger.runs.get(run);
  if (!record) return [];
  const hasEnded = state.status === "completed";
  record.readAt = now;
  record.asked = undefined;
  record.started ||= hasEnded || state.status === "in_progress";
  const seen = { sha: state.head_sha, waitingAt: record.started ? undefined : githubAt };
  for (const key of record.keys) observe(ledger, key, run, seen);
  if (!hasEnded) return [];

  const conclusion = state.conclusion ?? "unknown";
  ledger.runs.delete(run);
  for (const sent of ledger.recent) if (sent.run === run) sent.conclusion = conclusion;
  const hour = hourOf(ledger, record.at);
  if (conclusion === "success") {
    hour.succeeded += 1;
    ledger.lastSuccessAt = now;
  } else if (conclusion === "cancelled") hour.cancelled += 1;
  else if (!isHarmless(conclusion)) hour.failed += 1;
  return record.keys.flatMap((key) => recordEnd(ledger, key, run, conclusion, now) ?? []);
}

/** A workflow whose jobs all had nothing to do ends like this. */
export const isHarmless = (conclusion: string): boolean =>
  conclusion === "skipped" || conclusion === "neutral";

function recordEnd(
  ledger: Ledger,
  key: Key,
  run: string,
  conclusion: string,
  at: number,
): LogLine | undefined {
  const isLatest = ledger.entries.get(key)?.sent?.run === run;
  if (isLatest) change(ledger, key, { type: "run-ended", at, conclusion });
  if (conclusion === "success") {
    if (isLatest) ledger.badEnds.delete(key);
    return undefined;
  }
  const outcome = outcomeOf(ledger.entries.get(key), conclusion, isLatest);
  ledger.badEnds.set(key, { at, run, conclusion, outcome });
  return { type: "run", key, conclusion, outcome, run: runUrl(ledger, run) };
}

function outcomeOf(
  entry: Entry | undefined,
  conclusion: string,
  isLatest: boolean,
): BadEnd["outcome"] {
  if (conclusion !== "cancelled" || entry?.dropped === "operator") return "not-repeated";
  if (!isLatest) return "covered";
  const isOwed = isPending(entry) && entry.wait.cause !== "maybe-own-run";
  return isOwed ? "repeated" : "given-up";
}
