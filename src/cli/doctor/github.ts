import type { Octokit } from "@octokit/rest";
import type { DispatchSettings } from "../../config/dispatch.ts";
import { RUN_EVENTS } from "../../config/events.ts";
import { checksReader } from "../../github/checks.ts";
import { type Clients, repoParameters } from "../../github/clients.ts";
import { statusOf } from "../../github/failure.ts";
import { explain } from "../github.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import { checkWorkflowFile } from "./workflow-file.ts";

/** Checks, with reads alone, that a dispatch to `repo` would be accepted. */
export async function* checkTarget(
  clients: Clients,
  settings: DispatchSettings,
  repo: string,
): AsyncGenerator<Finding> {
  const where = repoParameters(repo);
  let octokit: Octokit;
  let ref: string;
  try {
    octokit = await clients.forRepo(repo);
    const { data, headers } = await octokit.rest.repos.get(where);
    ref = settings.ref ?? data.default_branch;
    yield ok("credentials", `They open ${repo}.`);
    if (settings.credentials.kind === "app") yield* checkInstallation(clients, repo);
    else yield checkScopes(headers["x-oauth-scopes"], data.private, data.permissions?.push);
  } catch (error) {
    const fix =
      settings.credentials.kind === "app"
        ? "Check GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY, and install the App on the repository."
        : "Check that GITHUB_TOKEN has not expired and covers the repository.";
    yield fail("credentials", `They do not open ${repo}. ${fix} ${explain(error)}`);
    return;
  }

  const { actions, repos } = octokit.rest;
  const needsContents = "Grant Contents: read to check it; dispatching does not need that.";
  const refFinding = await repos.getCommit({ ...where, ref, per_page: 1 }).then(
    () =>
      /^[0-9a-f]{40}$/.test(ref)
        ? fail("ref", "DISPATCH_REF is a commit. Name a branch or tag.")
        : ok("ref", `${ref} exists.`),
    (error) =>
      statusOf(error) === 403
        ? warn("ref", `Could not look for ${ref}. ${needsContents}`)
        : fail(
            "ref",
            `${ref} was not found in ${repo}. Set DISPATCH_REF to a branch or tag. ${explain(error)}`,
          ),
  );
  yield refFinding;

  let path: string;
  try {
    const { data } = await actions.getWorkflow({ ...where, workflow_id: settings.workflow });
    path = data.path;
    yield data.state === "active"
      ? ok("workflow", `${settings.workflow} is enabled.`)
      : fail(
          "workflow",
          `${settings.workflow} is ${data.state}. Enable it on the Actions tab of ${repo}.`,
        );
  } catch (error) {
    const fix =
      "Commit it to the default branch, check DISPATCH_WORKFLOW, and grant Actions: write.";
    yield fail(
      "workflow",
      `${settings.workflow} was not found in ${repo}. ${fix} ${explain(error)}`,
    );
    return;
  }

  if (refFinding.result === "fail") return;
  yield await repos.getContent({ ...where, path, ref }).then(
    ({ data }) =>
      checkWorkflowFile(
        "content" in data ? Buffer.from(data.content, "base64").toString() : "",
        settings,
      ),
    (error) =>
      statusOf(error) === 403
        ? warn("inputs", `Could not read ${path}. ${needsContents}`)
        : fail("inputs", `${path} was not found on ${ref}. Commit it there. ${explain(error)}`),
  );
}

async function* checkInstallation(clients: Clients, repo: string): AsyncGenerator<Finding> {
  const { permissions, events = [] } = (
    await clients.root.rest.apps.getRepoInstallation(repoParameters(repo))
  ).data;
  yield permissions?.actions === "write"
    ? ok("permissions", "The App has Actions: write.")
    : fail(
        "permissions",
        "The App lacks Actions: write. Grant it, then approve the change on the installation.",
      );
  const unsubscribed = RUN_EVENTS.filter((event) => !events.includes(event));
  yield unsubscribed.length === 0
    ? ok("events", "The App subscribes to every event that starts a run.")
    : warn(
        "events",
        `The App does not subscribe to ${unsubscribed.join(", ")}. Do so, unless another hook sends them.`,
      );
}

function checkScopes(
  header: string | undefined,
  isPrivate: boolean,
  mayPush: boolean | undefined,
): Finding {
  if (mayPush === false)
    return fail(
      "permissions",
      "The token's owner may not write to the repository. Give them write access.",
    );
  if (header === undefined) {
    return warn(
      "permissions",
      "GitHub does not list a fine-grained token's permissions. It needs Actions: write.",
    );
  }
  const scopes = header.split(/,\s*/);
  return scopes.includes("repo") || (!isPrivate && scopes.includes("public_repo"))
    ? ok("permissions", "The token's scopes allow a dispatch.")
    : fail("permissions", "The token lacks the repo scope. Add it.");
}

/** Checks that waiting for checks can see those of `repo`. */
export async function checkSource(clients: Clients, repo: string): Promise<Finding> {
  try {
    const octokit = await clients.forRepo(repo);
    const { default_branch } = (await octokit.rest.repos.get(repoParameters(repo))).data;
    await checksReader(undefined)(octokit, repo, default_branch);
    return ok("checks", `Those of ${repo} can be read.`);
  } catch (error) {
    return fail(
      "checks",
      `DEBOUNCE_WAIT_FOR_CHECKS needs Checks: read or Actions: read on ${repo}. Grant one. ${explain(error)}`,
    );
  }
}
