import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { text } from "../../config/env.ts";
import { repoParameters } from "../../github/clients.ts";
import { statusOf } from "../../github/failure.ts";
import { connect, explain } from "../github.ts";
import { DISPATCH_NEEDS } from "../setup/app-needs.ts";
import { answerOf } from "./answer.ts";
import type { Context } from "./context.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import { checkInstallation } from "./installation.ts";
import { checkWorkflowFile } from "./workflow-file.ts";

const Repository = v.object({
  default_branch: v.string(),
  private: v.boolean(),
  archived: v.optional(v.boolean()),
  permissions: v.optional(v.object({ push: v.optional(v.boolean()) })),
});
type Repository = v.InferOutput<typeof Repository>;

const Workflow = v.object({ state: v.string(), path: v.string() });
const File = v.object({ content: v.string() });

const NEEDS_CONTENTS =
  "That takes Contents: read, which dispatching does not need. Beside an App, a GITHUB_TOKEN of " +
  "your own in this shell will do.";

/** Checks, with reads alone, that `repo` would accept a dispatch for an event of `sources`. */
export async function* checkTarget(
  context: Context,
  repo: string,
  sources: string[],
): AsyncGenerator<Finding> {
  const { clients, dispatch } = context;
  const isApp = dispatch.credentials.kind === "app";
  if (isApp) {
    const findings = await checkInstallation(context, repo, DISPATCH_NEEDS);
    yield* findings;
    if (findings[0]?.result === "fail") return;
  }

  let octokit: Octokit;
  let repository: Repository;
  try {
    octokit = await clients.forRepo(repo);
    const request = octokit.rest.repos.get(repoParameters(repo));
    repository = await answerOf(Repository, request);
    yield ok("credentials", `They open ${repo}.`);
    if (!isApp) yield checkScopes((await request).headers["x-oauth-scopes"], repository);
  } catch (error) {
    const fix = isApp ? "" : " Check that GITHUB_TOKEN has not expired and covers the repository.";
    yield fail("credentials", `They do not open ${repo}.${fix} ${explain(error)}`);
    return;
  }
  if (repository.archived)
    yield fail("workflow", `${repo} is archived, so it runs no workflow. Unarchive it.`);

  const where = { ...repoParameters(repo), ref: dispatch.ref ?? repository.default_branch };
  const readContents = contentsReader(context, octokit);
  const refFinding = dispatch.ref
    ? await checkRef(readContents, where)
    : ok("ref", `${where.ref} is the default branch.`);
  yield refFinding;

  let path: string;
  try {
    const request = { ...repoParameters(repo), workflow_id: dispatch.workflow };
    const workflow = await answerOf(Workflow, octokit.rest.actions.getWorkflow(request));
    path = workflow.path;
    const fix = `Enable it on the Actions tab of ${repo}.`;
    yield workflow.state === "active"
      ? ok("workflow", `${dispatch.workflow} is enabled.`)
      : fail("workflow", `${dispatch.workflow} is ${workflow.state}. ${fix}`);
  } catch (error) {
    const fix =
      "Commit it to the default branch, check DISPATCH_WORKFLOW, and grant Actions: write.";
    yield fail(
      "workflow",
      `${dispatch.workflow} was not found in ${repo}. ${fix} ${explain(error)}`,
    );
    return;
  }

  if (refFinding.result === "fail") return;
  yield* await answerOf(
    File,
    readContents((repos) => repos.getContent({ ...where, path })),
  ).then(
    ({ content }) =>
      checkWorkflowFile(Buffer.from(content, "base64").toString(), {
        ...context,
        sources,
        isPublic: !repository.private,
      }),
    (error) => [
      statusOf(error) === 403
        ? warn("inputs", `Could not read ${path}. ${NEEDS_CONTENTS}`)
        : fail(
            "inputs",
            `${path} was not found on ${where.ref}. Commit it there. ${explain(error)}`,
          ),
    ],
  );
}

type Read = (repos: Octokit["rest"]["repos"]) => Promise<{ data: unknown }>;
type ContentsReader = (read: Read) => ReturnType<Read>;

/** Where an App may not read a private repository's files, the user's own token stands in. */
function contentsReader({ env, dispatch }: Context, octokit: Octokit): ContentsReader {
  const token = dispatch.credentials.kind === "app" ? text(env, "GITHUB_TOKEN") : undefined;
  return (read) =>
    read(octokit.rest.repos).catch((refusal) => {
      if (statusOf(refusal) !== 403 || !token) throw refusal;
      const { repos } = connect(env, { kind: "token", token }).root.rest;
      // A token that sees no more than the App does proves nothing about the file.
      return read(repos).catch((error) =>
        Promise.reject(statusOf(error) === 422 ? error : refusal),
      );
    });
}

async function checkRef(
  readContents: ContentsReader,
  where: { owner: string; repo: string; ref: string },
): Promise<Finding> {
  const { ref } = where;
  if (/^[0-9a-f]{40}$/.test(ref))
    return fail("ref", "DISPATCH_REF is a commit. Name a branch or tag.");
  try {
    await answerOf(
      v.object({}),
      readContents((repos) => repos.getCommit({ ...where, per_page: 1 })),
    );
    return ok("ref", `${ref} exists.`);
  } catch (error) {
    if (statusOf(error) === 403) return warn("ref", `Could not look for ${ref}. ${NEEDS_CONTENTS}`);
    const fix = "Set DISPATCH_REF to a branch or tag.";
    return fail(
      "ref",
      `${ref} was not found in ${where.owner}/${where.repo}. ${fix} ${explain(error)}`,
    );
  }
}

function checkScopes(header: string | undefined, repository: Repository): Finding {
  if (repository.permissions?.push === false) {
    const message = "The token's owner may not write to the repository. Give them write access.";
    return fail("permissions", message);
  }
  if (header === undefined) {
    const message =
      "GitHub does not list a fine-grained token's permissions. It needs Actions: write.";
    return warn("permissions", message);
  }
  const scopes = header.split(/,\s*/);
  return scopes.includes("repo") || (!repository.private && scopes.includes("public_repo"))
    ? ok("permissions", "The token's scopes allow a dispatch.")
    : fail("permissions", "The token lacks the repo scope. Add it.");
}
