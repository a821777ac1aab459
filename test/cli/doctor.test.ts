import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkWorkflowFile } from "../../src/cli/doctor/workflow-file.ts";
import { readDispatchSettings } from "../../src/config/dispatch.ts";
import { asApp } from "../support/fake-github.ts";
import { deadOrigin, startDeployment } from "../support/processes.ts";
import { SETTINGS } from "../support/site.ts";

async function examine(run, overrides?, args = []) {
  const { code, stdout } = await run(["doctor", "--json", ...args], overrides);
  const flagged = JSON.parse(stdout).findings.filter(({ result }) => result !== "ok");
  expect(code).toBe(flagged.some(({ result }) => result === "fail") ? 1 : 0);
  return flagged.map(({ result, check, message }) => `${result} ${check}: ${message}`).join("\n");
}

test.each([
  ["a token", () => ({})],
  ["an App", asApp],
])("a sound set-up with %s passes, and no run starts", async (_, credentials) => {
  const { github, run } = await startDeployment(credentials());
  const { code, stdout } = await run(["doctor"]);
  expect([code, github.runs]).toEqual([0, []]);
  expect(stdout).not.toMatch(/WARN|FAIL/);
  for (const check of [
    "settings",
    "credentials",
    "permissions",
    "ref",
    "workflow",
    "inputs",
    "webhook",
    "health",
    "store",
  ]) {
    expect(stdout).toMatch(new RegExp(`^ok +${check} `, "m"));
  }
});

test("each wrong setting is named, with its fix", async () => {
  const { run } = await startDeployment();
  for (const [overrides, expected] of [
    [{ DISPATCH_WORKFLOW: "" }, /^fail settings: DISPATCH_WORKFLOW is not set/],
    [{ GITHUB_TOKEN: "expired" }, /^fail credentials: .*GITHUB_TOKEN.*Bad credentials/],
    [{ GITHUB_API_URL: await deadOrigin() }, /^fail credentials: .*No answer from GitHub/],
    [{ DISPATCH_WORKFLOW: "other.yml" }, /^fail workflow: other.yml was not found.*default branch/],
    [{ DISPATCH_REF: "gone" }, /^fail ref: gone was not found.*DISPATCH_REF/],
    [{ DISPATCH_BATCH: "true" }, /^fail inputs: .*Declare targets/],
    [{ DISPATCH_REPOSITORY: "", ALLOWED_REPOSITORIES: "acme/*" }, /^warn workflow: .*--repo/],
    [{ GITHUB_WEBHOOK_SECRET: "other" }, /^fail webhook: .*401.*GITHUB_WEBHOOK_SECRET/],
    [{ DEBOUNCER_URL: await deadOrigin() }, /^fail webhook: Could not reach/],
    [{ ADMIN_TOKEN: "wrong" }, /^fail operator: .*refused ADMIN_TOKEN/],
    [{ ADMIN_TOKEN: "" }, /^warn store: .*ADMIN_TOKEN/],
  ]) {
    expect(await examine(run, overrides)).toMatch(expected);
  }
});

test("each fault on GitHub's side, or the site's, is named, with its fix", async () => {
  const forbid = ({ url }) =>
    /check-suites|head_sha|contents/.test(url)
      ? Response.json({ message: "No" }, { status: 403 })
      : undefined;
  const { github, run } = await startDeployment({ FEED_ALLOWED_ORIGINS: "*" }, forbid);
  Object.assign(github, {
    scopes: "public_repo",
    installation: { id: 9, permissions: { actions: "read" }, events: ["status"] },
  });
  github.workflow.state = "disabled_inactivity";

  const withApp = await examine(run, { ...asApp(), DEBOUNCE_WAIT_FOR_CHECKS: "true" }, [
    "--repo",
    "acme/widgets",
  ]);
  for (const expected of [
    /fail permissions: The App lacks Actions: write/,
    /warn events: .*pull_request, issue_comment/,
    /fail workflow: .*disabled_inactivity. Enable it/,
    /warn inputs: .*Contents: read/,
    /fail checks: .*Checks: read or Actions: read on acme\/widgets/,
    /fail health: The setting FEED_ALLOWED_ORIGINS/,
  ]) {
    expect(withApp).toMatch(expected);
  }
  expect(await examine(run)).toContain("lacks the repo scope");
});

const example = (name) => readFileSync(`examples/${name}.yml`, "utf8");
test.each([
  ["ok", {}, `\ufeff${example("refresh").replaceAll("\n", "\r\n")}`],
  ["ok", { DISPATCH_BATCH: "true" }, example("refresh-batch")],
  ["ok", { DISPATCH_INPUTS: "{}" }, "on: [push, workflow_dispatch]"],
  ["ok", { DISPATCH_INPUTS: "{}" }, '"on":\n  workflow_dispatch:\n'],
  ["no workflow_dispatch trigger", {}, "on: push"],
  ["no workflow_dispatch trigger", {}, "on:\n  push:\n"],
  ["Declare repository, pr_number, head_sha, trigger_event", {}, "on: workflow_dispatch"],
  ["It requires targets", {}, example("refresh-batch")],
  ["not a valid workflow", {}, "on: ["],
])("workflow file %#: %s", (expected, settings, source) => {
  const { result, message } = checkWorkflowFile(
    source,
    readDispatchSettings({ ...SETTINGS, ...settings }),
  );
  expect(result === "ok" ? result : message).toContain(expected);
});
