import { setTimeout as sleep } from "node:timers/promises";
import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { SECOND } from "../../time.ts";
import { explain } from "../github.ts";
import { answerOf } from "./answer.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

const Attempt = v.object({
  // Ids pass 2^53, and then come as bigints.
  id: v.pipe(v.union([v.number(), v.bigint()]), v.transform(String)),
  event: v.string(),
  status: v.nullish(v.string(), ""),
  status_code: v.nullish(v.number(), 0),
});
type Attempt = v.InferOutput<typeof Attempt>;

/** These can be sent again without starting a run. */
const HARMLESS_EVENTS = ["ping", "installation", "installation_repositories"];
/** A second apart. GitHub gives a delivery 10 s. */
const POLLS = 12;

const succeeded = ({ status_code }: Attempt): boolean => status_code >= 200 && status_code < 300;

/** Checks that GitHub itself gets through to the site. `hookPath` is the hook's path in the API. */
export async function checkDeliveries(octokit: Octokit, hookPath: string): Promise<Finding> {
  let latest: Attempt | undefined;
  try {
    latest = await latestAttempt(octokit, `${hookPath}/deliveries`);
  } catch (error) {
    return warn("deliveries", `Could not check GitHub's deliveries. ${explain(error)}`);
  }
  const again = "Comment on a pull request, and run doctor again.";
  if (!latest) return warn("deliveries", `GitHub has made no delivery lately. ${again}`);
  if (succeeded(latest)) return ok("deliveries", "The site took GitHub's latest delivery.");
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
  const list = (): Promise<Attempt[]> =>
    answerOf(v.array(Attempt), octokit.request(`GET ${path}`, { per_page: 100 }));
  const attempts = await list();
  const [latest] = attempts;
  const harmless = attempts.find(({ event }) => HARMLESS_EVENTS.includes(event));
  if (!latest || succeeded(latest) || !harmless) return latest;

  try {
    await octokit.request(`POST ${path}/${harmless.id}/attempts`);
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
