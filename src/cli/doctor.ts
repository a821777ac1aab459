import { readAllowedPatterns } from "../config/repositories.ts";
import { readSiteSettings } from "../config/site.ts";
import { type Finding, fail, ok, warn } from "./doctor/finding.ts";
import { checkSource, checkTarget } from "./doctor/github.ts";
import { checkSite } from "./doctor/site.ts";
import { connect, repoOption } from "./github.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions } from "./remote.ts";

export async function doctor(options: RemoteOptions & { repo?: string }): Promise<void> {
  const findings: Finding[] = [];
  const repo = options.repo === undefined ? undefined : repoOption(options.repo);
  for await (const finding of examine(new Remote(options.url), repo)) findings.push(finding);
  const failures = findings.filter(({ result }) => result === "fail").length;
  report({ ok: failures === 0, findings }, options, failures === 0, () => [
    ...table(
      findings.map(({ result, check, message }) => [
        result === "ok" ? result : result.toUpperCase(),
        check,
        message,
      ]),
    ),
    "",
    failures === 0 ? "No check failed." : `${failures} to fix.`,
  ]);
}

async function* examine(remote: Remote, named: string | undefined): AsyncGenerator<Finding> {
  const { env } = remote;
  const { dispatch, allowed, errors } = readSiteSettings(env);
  if (errors.length === 0) yield ok("settings", "Those of this shell and its .env are valid.");
  for (const { message } of errors) yield fail("settings", message);
  if (named && allowed && !allowed(named))
    yield fail("settings", `${named} is not in ALLOWED_REPOSITORIES. Add it.`);

  if (dispatch) {
    const clients = connect(env, dispatch.credentials);
    const listed = allowed ? (readAllowedPatterns(env) ?? []) : [];
    const sources = named ? [named] : listed.filter((pattern) => !pattern.endsWith("/*"));
    for (const repo of dispatch.repository ? [dispatch.repository] : sources)
      yield* checkTarget(clients, dispatch, repo);
    for (const repo of dispatch.waitForChecks ? sources : [])
      yield await checkSource(clients, repo);
    if (sources.length === 0 && (!dispatch.repository || dispatch.waitForChecks)) {
      yield warn(
        dispatch.repository ? "checks" : "workflow",
        "Not checked. Name one of your repositories with --repo.",
      );
    }
  }
  yield* checkSite(remote);
}
