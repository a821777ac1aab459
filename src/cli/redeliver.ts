import type { Octokit } from "@octokit/rest";
import * as v from "valibot";
import { readCredentials } from "../config/credentials.ts";
import { failureOf } from "../github/failure.ts";
import { DAY } from "../time.ts";
import { loadEnv } from "./files.ts";
import { connect, explain, repoOption } from "./github.ts";
import { type OutputOptions, report, table } from "./output.ts";

/** GitHub redelivers nothing older. */
const REACH_MS = 3 * DAY;

interface Options extends OutputOptions {
  org?: string;
  repo?: string;
  hook?: string;
  dryRun?: boolean;
}

const Attempt = v.object({
  // Ids pass 2^53, and then come as bigints.
  id: v.pipe(v.union([v.number(), v.bigint()]), v.transform(String)),
  guid: v.string(),
  delivered_at: v.string(),
  status_code: v.nullish(v.number(), 0),
  status: v.nullish(v.string(), ""),
  event: v.string(),
});

type Attempt = v.InferOutput<typeof Attempt>;

export async function redeliver(options: Options): Promise<void> {
  const { octokit, path } = await openHook(options);
  const failed = await findFailed(octokit, path).catch((error) => {
    throw new Error(
      `Could not list the hook's deliveries. ${explain(error)} Check the hook's id, and that the credentials may manage webhooks.`,
    );
  });

  const deliveries = failed.map((attempt) => ({
    ...attempt,
    outcome: options.dryRun ? "would ask" : "not asked",
  }));
  for (const delivery of options.dryRun ? [] : deliveries) {
    try {
      await octokit.request(`POST ${path}/${delivery.id}/attempts`);
      delivery.outcome = "asked";
    } catch (error) {
      delivery.outcome = explain(error);
      if (failureOf(error, Date.now()).kind === "rate-limited") break;
    }
  }

  const asked = deliveries.filter(({ outcome }) => outcome === "asked").length;
  report(
    { found: failed.length, asked, deliveries },
    options,
    options.dryRun || asked === failed.length,
    () => [
      ...table(
        deliveries.map((each) => [
          "",
          each.delivered_at,
          each.guid,
          each.event,
          each.status,
          each.outcome,
        ]),
      ),
      `${failed.length} deliveries of the last 3 days never succeeded. Asked GitHub to send ${asked} again.`,
    ],
  );
}

async function openHook({ org, repo, hook }: Options): Promise<{ octokit: Octokit; path: string }> {
  const env = loadEnv();
  const credentials = readCredentials(env);
  const clients = connect(env, credentials);
  if (!org && !repo) {
    if (credentials.kind === "app" && !hook)
      return { octokit: clients.root, path: "/app/hook/deliveries" };
    throw new Error(
      "Name the hook with --hook and --org or --repo. For an App's hook, set the App's id and key and give none of those.",
    );
  }
  const id = hook?.trim() ?? "";
  if (!/^\d+$/.test(id))
    throw new Error(
      "--hook must be the hook's id: the number that ends the URL of its settings page.",
    );
  const name = repo ? repoOption(repo) : (org?.trim() ?? "");
  const octokit = await (repo ? clients.forRepo(name) : clients.forOrg(name)).catch((error) => {
    throw new Error(`Could not act as the App on ${name}. ${explain(error)}`);
  });
  return {
    octokit,
    path: `/${repo ? `repos/${name}` : `orgs/${encodeURIComponent(name)}`}/hooks/${id}/deliveries`,
  };
}

/** The latest attempt of each delivery that has never succeeded, oldest first. */
async function findFailed(octokit: Octokit, path: string): Promise<Attempt[]> {
  const sinceAt = Date.now() - REACH_MS;
  const failed = new Map<string, Attempt>();
  const succeeded = new Set<string>();
  // All attempts are listed, newest first: GitHub's filter for failures would miss timeouts, and hide later successes.
  for await (const { data } of octokit.paginate.iterator(`GET ${path}`, { per_page: 100 })) {
    const attempts = v
      .parse(v.array(Attempt), data)
      .filter(({ delivered_at }) => Date.parse(delivered_at) >= sinceAt);
    for (const attempt of attempts) {
      if (attempt.status_code >= 200 && attempt.status_code < 300) succeeded.add(attempt.guid);
      else if (!failed.has(attempt.guid)) failed.set(attempt.guid, attempt);
    }
    if (attempts.length === 0) break;
  }
  return [...failed.values()].filter(({ guid }) => !succeeded.has(guid)).reverse();
}
