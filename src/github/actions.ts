import * as v from "valibot";
import type { DispatchSettings } from "../config/dispatch.ts";
import type { Inputs } from "../config/inputs.ts";
import { messageOf } from "../log.ts";
import type { Platform } from "../platform.ts";
import { SECOND } from "../time.ts";
import { checksReader } from "./checks.ts";
import { Clients, repoParameters } from "./clients.ts";
import { type Failure, failureOf, statusOf } from "./failure.ts";

/** Where a workflow is started. With no ref, on the repository's default branch. */
export interface Target {
  repo: string;
  ref: string | undefined;
}

export interface Run {
  repo: string;
  id: number;
  url?: string | undefined;
}

export interface RunState {
  status: string;
  conclusion?: string | null | undefined;
  head_sha?: string | undefined;
}

/** An older Enterprise Server does not say which run it started. */
export type Outcome = { kind: "started"; run: Run | undefined } | Failure;
export type Lookup<T> = { kind: "found"; value: T } | Failure;

/** All that a tick asks of GitHub. Nothing here throws, or repeats a request that may have started a run. */
export interface Actions {
  dispatch(target: Target, inputs: Inputs): Promise<Outcome>;
  runState(run: Run): Promise<Lookup<RunState>>;
  hasUnfinishedChecks(repo: string, sha: string): Promise<Lookup<boolean>>;
  appSlug(): string | undefined;
}

const READ_TIMEOUT_MS = 4 * SECOND;
const WRITE_TIMEOUT_MS = 10 * SECOND;

const Started = v.object({
  workflow_run_id: v.number(),
  html_url: v.fallback(v.optional(v.pipe(v.string(), v.regex(/^https?:\/\//))), undefined),
});
const RunState = v.object({
  status: v.string(),
  conclusion: v.nullish(v.string()),
  head_sha: v.optional(v.string()),
});

export const isWaitingForRunner = ({ status }: RunState): boolean =>
  ["queued", "pending", "waiting", "requested"].includes(status);

export function githubActions(
  settings: DispatchSettings,
  { fetch, now }: Platform,
  deadlineAt: number,
): Actions {
  const { credentials, apiUrl, workflow } = settings;
  const timeoutMs = (method: string): number =>
    Math.min(method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS, deadlineAt - now());
  const clients = new Clients({ credentials, apiUrl, fetch, timeoutMs });
  const defaultBranches = new Map<string, Promise<string>>();
  const readChecks = checksReader(credentials.kind === "app" ? credentials.appId : undefined);
  let askForRun: true | undefined = true;

  function defaultBranch(repo: string): Promise<string> {
    const branch =
      defaultBranches.get(repo) ??
      clients
        .forRepo(repo)
        .then(async ({ rest }) => (await rest.repos.get(repoParameters(repo))).data.default_branch);
    defaultBranches.set(repo, branch);
    return branch;
  }

  async function post({ repo, ref }: Target, inputs: Inputs): Promise<unknown> {
    const { rest } = await clients.forRepo(repo);
    const request = {
      ...repoParameters(repo),
      workflow_id: workflow,
      ref: ref ?? (await defaultBranch(repo)),
      inputs,
    };
    try {
      return (
        await rest.actions.createWorkflowDispatch({ ...request, return_run_details: askForRun })
      ).data;
    } catch (error) {
      // An older Enterprise Server refuses the parameter itself. No run has started, so asking again is safe.
      if (statusOf(error) !== 422 || !messageOf(error).includes("return_run_details")) throw error;
      askForRun = undefined;
      return (await rest.actions.createWorkflowDispatch(request)).data;
    }
  }

  async function lookUp<T>(read: () => Promise<T>): Promise<Lookup<T>> {
    try {
      return { kind: "found", value: await read() };
    } catch (error) {
      return failureOf(error, now());
    }
  }

  return {
    async dispatch({ repo, ref }, inputs) {
      const answer = await lookUp(() => post({ repo, ref }, inputs));
      if (answer.kind !== "found") return answer;
      const { success, output } = v.safeParse(Started, answer.value);
      return {
        kind: "started",
        run: success ? { repo, id: output.workflow_run_id, url: output.html_url } : undefined,
      };
    },

    runState: ({ repo, id }) =>
      lookUp(async () => {
        const { rest } = await clients.forRepo(repo);
        return v.parse(
          RunState,
          (await rest.actions.getWorkflowRun({ ...repoParameters(repo), run_id: id })).data,
        );
      }),

    hasUnfinishedChecks: (repo, sha) =>
      lookUp(async () => readChecks(await clients.forRepo(repo), repo, sha)),

    appSlug: () => clients.appSlug,
  };
}
