import * as v from "valibot";
import { explain } from "../github.ts";
import { answerOf } from "./answer.ts";
import type { Context } from "./context.ts";
import { type Finding, fail, warn } from "./finding.ts";
import { checkHooks } from "./hooks.ts";
import { checkInstallation } from "./installation.ts";
import { checkChecks, isWildcard, type Sources, sampleSources } from "./sources.ts";
import { checkTarget } from "./target.ts";

/** Checks both ways through GitHub: a dispatch to the workflow, and an event to the site. */
export async function* checkGitHub(context: Context): AsyncGenerator<Finding> {
  const { dispatch, clients, patterns, needs } = context;
  let sampled: Sources = { repos: [], findings: [] };
  if (dispatch.credentials.kind === "app") {
    try {
      await answerOf(v.object({ id: v.number() }), clients.root.rest.apps.getAuthenticated());
    } catch (error) {
      const fix = "Check GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY.";
      yield fail("credentials", `Could not sign in as the App. ${fix} ${explain(error)}`);
      return;
    }
    sampled = await sampleSources(context);
  }
  const named = patterns.filter((pattern) => !isWildcard(pattern));
  const sources = [...new Set([...named, ...sampled.repos])];

  const notChecked = "Not checked. Name one of your repositories with --repo.";
  if (dispatch.repository) yield* checkTarget(context, dispatch.repository, sources);
  else if (named.length === 0) yield warn("workflow", notChecked);
  else for (const repo of named) yield* checkTarget(context, repo, [repo]);

  const { throughApp, findings } = await checkHooks(context, sampled.repos);
  yield* findings;
  if (throughApp) {
    yield* sampled.findings;
    for (const repo of sources) yield* await checkInstallation(context, repo, needs);
  }

  if (!dispatch.waitForChecks) return;
  if (sources.length === 0) yield warn("checks", notChecked);
  for (const repo of sources) yield await checkChecks(context, repo);
}
