import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { isoTime } from "../time.ts";
import { repoParameters } from "./clients.ts";

export const RUNS_PER_PAGE = 100;

const RunState = v.object({
  id: v.number(),
  /** GitHub calls a run queued while any of its jobs is, so only the jobs tell that it waits. */
  status: v.string(),
  conclusion: v.nullish(v.string()),
  head_sha: v.optional(v.string()),
});

export type RunState = v.InferOutput<typeof RunState>;

/** Runs, with the time of the answer on GitHub's clock. */
export interface RunStates {
  runs: RunState[];
  githubAt: number | undefined;
}

export interface Jobs {
  /** No runner has taken a job, and the run may still start. */
  waiting: boolean;
  /** On GitHub's clock: when a runner took the first job, and when this was answered. */
  startedAt: number | undefined;
  githubAt: number | undefined;
  /** The commit that the run is on. */
  sha: string | undefined;
}

const Job = v.object({
  status: v.string(),
  head_sha: v.optional(v.string()),
  started_at: v.nullish(v.string()),
  runner_name: v.nullish(v.string()),
  steps: v.nullish(v.array(v.unknown())),
});

export const dateOf = (headers: { date?: string | undefined }): number | undefined =>
  Date.parse(headers.date ?? "") || undefined;

/** A span of time as GitHub's `created` filter takes it. */
export const createdBetween = (fromAt: number, toAt: number): string =>
  [fromAt, toAt].map((at) => isoTime(at).replace(/\.\d+/, "")).join("..");

/** The newest page of a workflow's dispatched runs that were created in a span of time. */
export async function listRuns(
  { rest }: Octokit,
  repo: string,
  workflow: string,
  created: string,
): Promise<RunStates> {
  const { data, headers } = await rest.actions.listWorkflowRuns({
    ...repoParameters(repo),
    workflow_id: workflow,
    event: "workflow_dispatch",
    created,
    exclude_pull_requests: true,
    per_page: RUNS_PER_PAGE,
  });
  return { runs: v.parse(v.array(RunState), data.workflow_runs), githubAt: dateOf(headers) };
}

export async function readRun({ rest }: Octokit, repo: string, id: number): Promise<RunStates> {
  const { data, headers } = await rest.actions.getWorkflowRun({
    ...repoParameters(repo),
    run_id: id,
  });
  return { runs: [v.parse(RunState, { ...data, id })], githubAt: dateOf(headers) };
}

export async function readJobs(octokit: Octokit, repo: string, id: number): Promise<Jobs> {
  const jobs: v.InferOutput<typeof Job>[] = [];
  let githubAt: number | undefined;
  const where = { ...repoParameters(repo), run_id: id, per_page: 100 };
  const pages = octokit.paginate.iterator(octokit.rest.actions.listJobsForWorkflowRun, where);
  for await (const { data, headers } of pages) {
    jobs.push(...v.parse(v.array(Job), data));
    githubAt = dateOf(headers);
  }
  // A job that waits has a `started_at` too: the time of its creation.
  const taken = jobs.filter(
    ({ status, runner_name, steps }) => status === "in_progress" || runner_name || steps?.length,
  );
  const isOver = jobs.length > 0 && jobs.every(({ status }) => status === "completed");
  const startedAt = Math.min(...taken.map(({ started_at }) => Date.parse(started_at ?? "")));
  return {
    waiting: taken.length === 0 && !isOver,
    startedAt: Number.isFinite(startedAt) ? startedAt : undefined,
    githubAt,
    sha: jobs[0]?.head_sha,
  };
}
