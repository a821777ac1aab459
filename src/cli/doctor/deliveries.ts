import type { Octokit } from "@octokit/rest";
import { type Attempt, askAgain, hasSucceeded, listAttempts } from "../../github/deliveries.ts";
import { SECOND, sleep } from "../../time.ts";
import { explain } from "../github.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

/** These can be sent again without starting a run. */
const HARMLESS_EVENTS = ["ping", "installation", "installation_repositories"];
/** A second apart. GitHub gives a delivery 10 s. */
const POLLS = 12;

/** Checks that GitHub itself gets through to the site. `hookPath` is the hook's path in the API. */
export async function checkDeliveries(octokit: Octokit, hookPath: string): Promise<Finding> {
  let latest: Attempt | undefined;
  try {
    latest = await latestAttempt(octokit, hookPath);
  } catch (error) {
    return warn("deliveries", `Could not check GitHub's deliveries. ${explain(error)}`);
  }
  const again = "Comment on a pull request, and run doctor again.";
  if (!latest) return warn("deliveries", `GitHub has made no delivery lately. ${again}`);
  if (hasSucceeded(latest)) return ok("deliveries", "The site took GitHub's latest delivery.");
  const fix =
    latest.status_code === 401
      ? "Make the Netlify project public, and give the webhook the site's GITHUB_WEBHOOK_SECRET."
      : "Deploy the site, and make the Netlify project public.";
  const outcome = `${latest.status_code || "no answer"}: ${latest.status}`;
  return fail("deliveries", `GitHub's latest delivery failed (${outcome}). ${fix} Done? ${again}`);
}

/**
 * A failure may be older than its fix: a new App's first deliveries come before the site is
 * deployed. So after one, GitHub is asked to repeat a harmless delivery, and that attempt counts.
 */
async function latestAttempt(octokit: Octokit, path: string): Promise<Attempt | undefined> {
  const list = async (): Promise<Attempt[]> =>
    (await listAttempts(octokit, path, 0, undefined)).attempts;
  const attempts = await list();
  const [latest] = attempts;
  const harmless = attempts.find(({ event }) => HARMLESS_EVENTS.includes(event));
  if (!latest || hasSucceeded(latest) || !harmless) return latest;

  try {
    await askAgain(octokit, path, harmless.id);
    for (let poll = 0; poll < POLLS; poll += 1) {
      await sleep(SECOND);
      const [newest] = await list();
      if (newest && newest.id !== latest.id) return newest;
    }
  } catch {
    // The known failure stands.
  }
  return latest;
}
