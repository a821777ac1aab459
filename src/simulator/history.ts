import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { repoParameters } from "../github/clients.ts";
import { createdBetween } from "../github/runs.ts";
import { SECOND } from "../time.ts";
import type { TraceEvent } from "./event.ts";

/** GitHub returns no more than this for one search, however it is paged. */
const RESULT_CAP = 1000;
const PAGE_SIZE = 100;
/** Pull requests that GitHub does not name, as for forks, are numbered from here. */
const FIRST_PLACEHOLDER = 900_000_001;

const Time = v.pipe(v.string(), v.transform(Date.parse));
const Run = v.object({
  id: v.number(),
  event: v.string(),
  status: v.nullable(v.string()),
  conclusion: v.nullable(v.string()),
  head_sha: v.string(),
  head_branch: v.nullish(v.string()),
  head_repository: v.nullish(v.object({ id: v.number() })),
  repository: v.nullish(v.object({ id: v.number() })),
  created_at: Time,
  updated_at: Time,
  run_started_at: v.nullish(Time),
  pull_requests: v.nullish(
    v.array(
      v.object({ number: v.number(), base: v.object({ repo: v.object({ id: v.number() }) }) }),
    ),
    [],
  ),
});

type Run = v.InferOutput<typeof Run>;

export interface Span {
  fromAt: number;
  toAt: number;
}

/**
 * Rebuilds a repository's traffic from its workflow runs: a commit's first run is its push, and
 * each finished run a suite.
 */
export async function fetchTrace(
  octokit: Octokit,
  repo: string,
  span: Span,
  onProgress: (runs: number, share: number) => void,
): Promise<TraceEvent[]> {
  const runs = new Map<number, Run>();

  /**
   * Reads whole seconds from `from` to `to`, halving the range while it holds more than a search
   * returns.
   */
  async function read(from: number, to: number): Promise<void> {
    const created = createdBetween(from * SECOND, to * SECOND);
    for (let page = 1; ; page += 1) {
      const { data } = await octokit.rest.actions.listWorkflowRunsForRepo({
        ...repoParameters(repo),
        created,
        per_page: PAGE_SIZE,
        page,
      });
      if (data.total_count >= RESULT_CAP && from < to) {
        const middle = Math.floor((from + to) / 2);
        await read(from, middle);
        return read(middle + 1, to);
      }
      for (const run of v.parse(v.array(Run), data.workflow_runs)) runs.set(run.id, run);
      const pages = Math.ceil(Math.min(data.total_count, RESULT_CAP) / PAGE_SIZE) || 1;
      const readToAt = (from + ((to - from) * page) / pages) * SECOND;
      onProgress(runs.size, Math.min(1, (readToAt - span.fromAt) / (span.toAt - span.fromAt)));
      if (page >= pages) return;
    }
  }

  await read(Math.floor(span.fromAt / SECOND), Math.ceil(span.toAt / SECOND));
  const { default_branch } = (await octokit.rest.repos.get(repoParameters(repo))).data;
  return traceOf(
    repo,
    default_branch,
    [...runs.values()].sort((a, b) => a.created_at - b.created_at),
  );
}

function traceOf(repo: string, defaultBranch: string, runs: Run[]): TraceEvent[] {
  const pullRuns = runs.filter(({ event }) => event.startsWith("pull_request"));
  const branchOf = (run: Run): string => `${run.head_repository?.id}:${run.head_branch}`;
  const numbers = new Map<string, number>();
  for (const run of pullRuns) {
    const own = run.pull_requests.find(({ base }) => base.repo.id === run.repository?.id);
    numbers.set(
      branchOf(run),
      own?.number ?? numbers.get(branchOf(run)) ?? FIRST_PLACEHOLDER + numbers.size,
    );
  }

  const events: TraceEvent[] = [];
  const pulls = new Map<string, number | undefined>();
  for (const run of pullRuns) {
    if (pulls.has(run.head_sha)) continue;
    const pr = numbers.get(branchOf(run));
    pulls.set(run.head_sha, pr);
    events.push({
      t: run.created_at,
      event: "pull_request",
      action: "synchronize",
      repo,
      pr,
      sha: run.head_sha,
    });
  }
  // Runs that the push itself triggered report on the pull request too.
  for (const {
    event,
    head_sha: sha,
    status,
    conclusion,
    updated_at,
    run_started_at,
    created_at,
  } of runs) {
    if (status !== "completed" || !pulls.has(sha) || !/^(push|pull_request)/.test(event)) continue;
    const suite = { event: "check_suite", action: "completed", repo, pr: pulls.get(sha), sha };
    events.push({
      ...suite,
      t: updated_at,
      startedAt: run_started_at ?? created_at,
      conclusion: conclusion ?? undefined,
    });
  }
  const pushed = new Set<string>();
  for (const { event, head_branch, head_sha: sha, created_at: t } of runs) {
    if (event !== "push" || head_branch !== defaultBranch || pushed.has(sha)) continue;
    pushed.add(sha);
    events.push({ t, event, repo, sha });
  }
  return events.sort((a, b) => a.t - b.t);
}
