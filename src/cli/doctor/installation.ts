import * as v from "valibot";
import { repoParameters } from "../../github/clients.ts";
import { statusOf } from "../../github/failure.ts";
import { ownerOf } from "../../keys.ts";
import { explain } from "../github.ts";
import { Access, lacking, permissionLabels } from "../setup/app-needs.ts";
import { answerOf } from "./answer.ts";
import type { Context } from "./context.ts";
import { type Finding, fail, ok } from "./finding.ts";

const Installation = v.object({ ...Access.entries, suspended_at: v.nullish(v.string()) });

export const suspended = (owner: string): Finding =>
  fail(
    "installation",
    `The App is suspended on ${owner}. Unsuspend it in that account's settings.`,
  );

/** Checks that the App is installed on a repository, and that its owner has granted `needs`. */
export async function checkInstallation(
  { clients }: Context,
  repo: string,
  needs: Access,
): Promise<Finding[]> {
  let installation: v.InferOutput<typeof Installation>;
  try {
    const request = clients.root.rest.apps.getRepoInstallation(repoParameters(repo));
    installation = await answerOf(Installation, request);
  } catch (error) {
    const message =
      statusOf(error) === 404
        ? `The App is not installed on ${repo}. Check that name, and install the App there.`
        : `Could not look for the App on ${repo}. ${explain(error)}`;
    return [fail("installation", message)];
  }
  const owner = ownerOf(repo);
  if (installation.suspended_at) return [suspended(owner)];

  const { permissions, events } = lacking(needs, installation);
  const approve = `in the App's settings, and approve the change on ${owner}`;
  const findings = [
    ok("installation", `The App is installed on ${repo}.`),
    permissions.length === 0
      ? ok("permissions", `On ${owner} it has ${permissionLabels(needs.permissions).join(", ")}.`)
      : fail("permissions", `The App lacks ${permissions.join(", ")}. Grant that ${approve}.`),
  ];
  if (events.length > 0) {
    const fix = `Subscribe ${approve}, or choose other events with DISPATCH_EVENTS.`;
    findings.push(fail("events", `The App does not subscribe to ${events.join(", ")}. ${fix}`));
  } else if (needs.events.length > 0) {
    findings.push(ok("events", `On ${owner} it subscribes to ${needs.events.join(", ")}.`));
  }
  return findings;
}
