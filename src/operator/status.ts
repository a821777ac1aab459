import type { Heartbeat } from "../flush/heartbeat.ts";
import { LOOP_STREAK } from "../flush/policy.ts";
import { loopAdvice } from "../flush/settle.ts";
import type { Site } from "../flush/site.ts";
import { messageOf } from "../log.ts";
import { MARKS } from "../store/marks.ts";
import { HOUR, isoTime } from "../time.ts";
import { type Problem, problemsOf } from "./health.ts";
import { openStoreOf, previewFold, readView } from "./view.ts";
import { explainer, rowOf, type Waiting, type WaitingRow } from "./waiting.ts";

/** These keep the answer quick and small, however much is waiting. */
const ROWS_SHOWN = 50;
const UNSEEN_READ = 128;

export interface Status {
  at: string;
  healthy: boolean;
  problems: Problem[];
  dryRun: boolean;
  paused: string[];
  counts: Record<Waiting["state"], number>;
  /** Each list holds those that have waited longest. `counts` has the totals. */
  failing: WaitingRow[];
  held: WaitingRow[];
  pending: WaitingRow[];
  loops: { key: string; sender: string; reason: string }[];
  recent: {
    key: string;
    at: string;
    why: string;
    waitedMs: number;
    run: string | null;
    dryRun: boolean;
  }[];
  /** The last 24 hours, oldest first. */
  hours: { at: string; dispatches: number; meanWaitMs: number | null }[];
  lastTick: (Omit<Heartbeat, "at"> & { at: string }) | null;
}

export async function readStatus(site: Site): Promise<Status> {
  const { settings } = site;
  // Without the unseen events the status is a minute old at most, which beats none.
  const skip = (error: unknown): void => site.log({ type: "problem", error: messageOf(error) });
  const [view, listing] = await Promise.all([
    readView(site),
    (async () => openStoreOf(site).list(MARKS, 1))().catch(skip),
  ]);
  const { ledger, heartbeat } = view;
  const problems = problemsOf(view, settings, site.now());
  if (listing && view.faults.length === 0)
    await previewFold(site, ledger, listing.blobs, UNSEEN_READ).catch(skip);

  const now = site.now();
  const explain = explainer(ledger, settings.dispatch, now);
  const lists: Record<Waiting["state"], Waiting[]> = { failing: [], held: [], pending: [] };
  for (const [key, entry] of ledger.pending) {
    const waiting = explain(key, entry);
    lists[waiting.state].push(waiting);
  }
  const rowsOf = (list: Waiting[]): WaitingRow[] =>
    list
      .sort((a, b) => a.entry.wait.firstEventAt - b.entry.wait.firstEventAt)
      .slice(0, ROWS_SHOWN)
      .map((waiting) => rowOf(waiting, ledger, settings.dispatch));

  const loops = [...ledger.pending, ...ledger.settled].flatMap(([key, { streak, lastSent }]) =>
    streak && streak.count >= LOOP_STREAK && now - (lastSent?.at ?? 0) < HOUR
      ? [{ key, sender: streak.login, reason: loopAdvice(streak.login, streak.count) }]
      : [],
  );
  const hours = Array.from({ length: 24 }, (_, index) => {
    const at = now - (now % HOUR) - (23 - index) * HOUR;
    const hour = ledger.hours.find((each) => each.at === at);
    return {
      at: isoTime(at),
      dispatches: hour?.dispatches ?? 0,
      meanWaitMs: hour ? Math.round(hour.waitedMs / hour.refreshes) : null,
    };
  });

  return {
    at: isoTime(now),
    healthy: problems.length === 0,
    problems,
    dryRun: settings.dispatch?.dryRun ?? false,
    paused: ledger.paused.slice(0, ROWS_SHOWN),
    counts: {
      failing: lists.failing.length,
      held: lists.held.length,
      pending: lists.pending.length,
    },
    failing: rowsOf(lists.failing),
    held: rowsOf(lists.held),
    pending: rowsOf(lists.pending),
    loops: loops.slice(0, ROWS_SHOWN),
    recent: ledger.recent.map((sent) => ({
      ...sent,
      at: isoTime(sent.at),
      run: sent.run?.url ?? null,
    })),
    hours,
    lastTick: heartbeat ? { ...heartbeat, at: isoTime(heartbeat.at) } : null,
  };
}
