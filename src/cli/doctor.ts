import { isChosen } from "../config/events.ts";
import { readAllowedPatterns } from "../config/repositories.ts";
import { readSiteSettings } from "../config/site-settings.ts";
import { WEBHOOK_PATH } from "../platform.ts";
import { type Finding, fail, ok, warn } from "./doctor/finding.ts";
import { checkGitHub } from "./doctor/github.ts";
import { checkSite, DRY_RUN } from "./doctor/running-site.ts";
import { connect, repoOption } from "./github.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions } from "./remote.ts";
import { sourceNeeds } from "./setup/app-needs.ts";

export async function doctor(options: RemoteOptions & { repo?: string }): Promise<void> {
  const repo = options.repo === undefined ? undefined : repoOption(options.repo);
  // Repositories of one owner share an installation and its hooks, and so their findings.
  const distinct = new Map<string, Finding>();
  for await (const finding of examine(new Remote(options.url), repo))
    distinct.set(finding.check + finding.message, finding);
  const findings = [...distinct.values()];
  const passed = findings.every(({ result }) => result !== "fail");
  report({ ok: passed, findings }, options, passed, () => [
    ...table(
      findings.map(({ result, check, message }) => [
        result === "ok" ? result : result.toUpperCase(),
        check,
        message,
      ]),
    ),
    "",
    verdictOf(findings),
  ]);
}

/** "No check failed" promises a run, so it is said only where there is no warning either. */
function verdictOf(findings: Finding[]): string {
  const count = (result: Finding["result"]): number =>
    findings.filter((finding) => finding.result === result).length;
  if (count("fail") > 0) return `${count("fail")} to fix.`;
  if (count("warn") > 0) return `${count("warn")} to look into: each warning may cost you a run.`;
  return "No check failed.";
}

async function* examine(remote: Remote, named: string | undefined): AsyncGenerator<Finding> {
  const { env } = remote;
  const { dispatch, allowed, events, errors, feedOnly } = readSiteSettings(env);
  if (errors.length === 0) yield ok("settings", "Those of this shell and its .env are valid.");
  for (const { message } of errors) yield fail("settings", message);
  if (feedOnly)
    yield warn("dispatching", "This site serves only the change feed, and starts no run.");
  if (dispatch?.dryRun) yield DRY_RUN;
  if (named && allowed && !allowed(named)) {
    const fix = "Add it, or remove the exception that covers it.";
    yield fail("settings", `${named} is not in ALLOWED_REPOSITORIES. ${fix}`);
  }

  if (dispatch && allowed && events) {
    if (!isChosen(events, "issue_comment", "created")) {
      const message = `A comment starts no run. DISPATCH_EVENTS chooses ${[...events].join(", ")}.`;
      yield warn("events", message);
    }
    // Asked about a pattern, the allowlist says whether an exception covers the whole of it.
    const listed = (readAllowedPatterns(env) ?? [])
      .filter((entry) => !entry.startsWith("!"))
      .filter(allowed);
    if (listed.length === 0)
      yield fail("allowlist", "The exceptions in ALLOWED_REPOSITORIES leave nothing. Remove one.");
    yield* checkGitHub({
      env,
      dispatch,
      events,
      allowed,
      patterns: named ? [named] : listed,
      needs: sourceNeeds(events, dispatch.waitForChecks),
      hookUrl: remote.origin + WEBHOOK_PATH,
      clients: connect(env, dispatch.credentials),
    });
  }
  yield* checkSite(remote, named);
}
