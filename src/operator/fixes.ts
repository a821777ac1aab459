import type { DispatchSettings } from "../config/dispatch.ts";
import { type Key, repoOf } from "../keys.ts";
import { MAX_REPEATS } from "../queue/apply.ts";
import type { Failure } from "../queue/entry.ts";
import type { Gates } from "../queue/gates.ts";
import type { BadEnd } from "../queue/ledger.ts";
import { isHarmless } from "../queue/runs.ts";
import { workflowRepoOf } from "../queue/target.ts";

/** What to do about a dispatch that failed, naming the workflow, the ref and the command. */
export function fixForFailure(key: Key, failure: Failure, gates: Gates): string | undefined {
  const { settings, ledger } = gates;
  if (!settings) return undefined;
  const repo = workflowRepoOf(key, settings);
  const branch = ledger.repositories.get(repo)?.defaultBranch ?? "the default branch";
  const where = { workflow: settings.workflow, repo, ref: settings.ref ?? branch };
  const target = `${where.workflow} on ${where.ref} in ${repo}`;
  const scope = repoOf(key);
  const ifGone = failure.outcome === "refused" ? `, or \`debouncer drop ${scope}\` to give up` : "";
  const then = `Then run \`debouncer flush ${scope}\`${ifGone}.`;
  return `The workflow is ${target}. ${remedy(failure, settings, where)} ${then}`;
}

function remedy(
  { outcome, status, error }: Failure,
  { credentials }: DispatchSettings,
  { workflow, repo, ref }: { workflow: string; repo: string; ref: string },
): string {
  const isApp = credentials.kind === "app";
  const whom = isApp ? "the App" : "GITHUB_TOKEN";
  if (outcome === "unknown") return "Check GitHub's status page, GITHUB_API_URL and any proxy.";
  if (status === 401) {
    return isApp
      ? "Check GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY, and redeploy."
      : "GITHUB_TOKEN is wrong or has expired: replace it, and redeploy.";
  }
  if (error.startsWith("Could not read")) return `Give ${whom} Pull requests: read.`;
  if (status === 403) return `Give ${whom} Actions: write, and check that ${repo} is not archived.`;
  if (status === 404) {
    const access = isApp ? "the App is installed on it" : "GITHUB_TOKEN covers it";
    const names = "DISPATCH_WORKFLOW and DISPATCH_REPOSITORY are right";
    return (
      `Check that ${names}, that ${workflow} is on the default branch of ${repo}, ` +
      `and that ${access}.`
    );
  }
  if (status !== 422) return `Check that ${repo} still exists, and is not blocked.`;
  if (/no ref found/i.test(error)) return `Create ${ref}, or correct DISPATCH_REF and redeploy.`;
  if (/disabled/i.test(error)) return `Enable ${workflow} on the Actions tab of ${repo}.`;
  if (/trigger/i.test(error) && !/input/i.test(error)) {
    return `Give ${workflow} a workflow_dispatch trigger.`;
  }
  return (
    `Make DISPATCH_INPUTS and the inputs of ${workflow} agree; ` +
    `\`debouncer doctor\` compares them.`
  );
}

/** What became of a run that did not succeed, and what to do about it. */
export function describeEnd(key: Key, { conclusion, outcome }: Omit<BadEnd, "at" | "run">): string {
  const again = `\`debouncer flush ${key}\``;
  switch (outcome) {
    case "covered":
      return "Its run was cancelled, and a later one covers it.";
    case "repeated":
      return "Its run was cancelled, so it is sent again.";
    case "given-up":
      return (
        `Its run was cancelled, and so were ${MAX_REPEATS} repeats. The likely cause is a ` +
        `concurrency group that other pull requests share. Give each its own, then run ${again}.`
      );
    case "not-repeated":
      return isHarmless(conclusion)
        ? `Its run ended in ${conclusion}.`
        : `Its run ended in ${conclusion}, and is not repeated. Read its log; ${again} repeats it.`;
  }
}
