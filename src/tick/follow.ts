import pMap from "p-map";
import { createdBetween, RUNS_PER_PAGE, type RunStates } from "../github/runs.ts";
import type { Run } from "../queue/ledger.ts";
import { nextReadAt, parseRunKey, recordRun, runKey } from "../queue/runs.ts";
import { DAY, MINUTE, SECOND } from "../time.ts";
import { GITHUB_CONCURRENCY, type Round, valueIn } from "./round.ts";

const MAX_PAGES = 10;
const MAX_READS_BY_ID = 10;
/** A run's `created_at` and the date of the answer that named it are about this close. */
const CREATED_MARGIN_MS = 10 * SECOND;
/** A lagging API answers 404 for a run that is new. */
const VISIBLE_AFTER_MS = 3 * MINUTE;

type Open = [key: string, run: Run];

const askedAt = ([, run]: Open): number => run.asked?.lastAt ?? run.readAt;

/**
 * Reads how the runs stand that were open when the tick began, in the workflows that `isWanted`
 * picks. It takes one request for up to 100 runs of a workflow, and reads stragglers by id.
 */
export async function followRuns(
  round: Round,
  isWanted: (repo: string) => boolean,
  untilAt: number,
): Promise<void> {
  const { ledger, by } = round;
  const byRepo = new Map<string, Open[]>();
  for (const [key, run] of ledger.runs) {
    const { repo } = parseRunKey(key);
    const isFromThisTick = run.readAt >= by.start && run.readAt < by.end;
    if (isFromThisTick || !isWanted(repo) || nextReadAt(run) > by.start) continue;
    const open = byRepo.get(repo) ?? [];
    open.push([key, run]);
    byRepo.set(repo, open);
  }
  if (byRepo.size === 0) return;
  // When time or requests run short, the workflows that were asked longest ago go first.
  const oldest = (open: Open[]): number => Math.min(...open.map(askedAt));
  const workflows = [...byRepo].sort(([, a], [, b]) => oldest(a) - oldest(b));
  await pMap(workflows, ([repo, open]) => followWorkflow(round, repo, open, untilAt), {
    concurrency: GITHUB_CONCURRENCY,
  });
}

async function followWorkflow(
  round: Round,
  repo: string,
  open: Open[],
  untilAt: number,
): Promise<void> {
  const { ledger, actions, now, log } = round;
  const mayAsk = (): boolean => now() < untilAt && round.mayUse(repo, "following");
  const unread = new Map(open);

  function noteAsking(run: Run): void {
    run.asked = { firstAt: run.asked?.firstAt ?? now(), lastAt: now() };
  }

  function take({ runs, githubAt }: RunStates): void {
    for (const state of runs) {
      const key = runKey(repo, state.id);
      if (!unread.delete(key)) continue;
      for (const line of recordRun(ledger, key, state, githubAt, now())) log(line);
    }
  }

  for (let page = 0; page < MAX_PAGES && unread.size > 1 && mayAsk(); page += 1) {
    const times = [...unread.values()].map(({ createdAt }) => createdAt);
    const [fromAt, toAt] = [Math.min(...times), Math.max(...times)];
    const created = createdBetween(fromAt - CREATED_MARGIN_MS, toAt + CREATED_MARGIN_MS);
    const answer = await round.read(repo, "following", `the runs of ${repo}`, () =>
      actions.listRuns(repo, created),
    );
    if (answer.kind === "unknown") {
      for (const run of unread.values()) noteAsking(run);
      return;
    }
    const states = valueIn(answer);
    if (states) take(states);
    if (!states || states.runs.length < RUNS_PER_PAGE || unread.size === times.length) break;
  }

  const stragglers = [...unread].sort((a, b) => askedAt(a) - askedAt(b));
  for (const [key, run] of stragglers.slice(0, MAX_READS_BY_ID)) {
    if (!mayAsk()) return;
    const { id } = parseRunKey(key);
    noteAsking(run);
    const answer = await round.read(repo, "following", `run ${id} of ${repo}`, () =>
      actions.readRun(repo, id),
    );
    if (answer.kind === "unknown") return;
    if (answer.kind === "found") take(answer.value);
    else if (answer.kind === "refused" && isOutOfSight(answer.status, now() - run.at)) {
      ledger.runs.delete(key);
    }
  }
}

/** For such a run the dispatch was the end. A passing error ends nothing. */
const isOutOfSight = (status: number | undefined, ageMs: number): boolean =>
  status === 403 || (status === 404 && ageMs > VISIBLE_AFTER_MS);

/** Stops following the runs about which GitHub has given no answer for a day. */
export function forgetUnanswered({ ledger, log }: Round): void {
  for (const [run, { asked, keys }] of ledger.runs) {
    if (!asked || asked.lastAt - asked.firstAt < DAY) continue;
    ledger.runs.delete(run);
    const error = `GitHub has said nothing of run ${run} for a day, so it is no longer followed.`;
    log({ type: "problem", key: keys.join(" "), error });
  }
}
