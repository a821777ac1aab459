import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { suite } from "../support/payloads.ts";
import { CLI, debouncer, startServer } from "../support/processes.ts";

test("demo shows 71 deliveries go in and two dispatches come out, whatever the settings", async () => {
  const { code, stdout } = await debouncer(["demo"], {
    env: { GITHUB_TOKEN: "unused", DISPATCH_BATCH: "true" },
  });
  expect([code, stdout.match(/ 202 recorded /g).length]).toEqual([0, 71]);
  expect(stdout.match(/(?<=OUT .*"pr_number":")\d+/g)).toEqual(["12", "34"]);
});

test("demo dispatches at once when there is no quiet period", async () => {
  const env = { DEBOUNCE_QUIET_SECONDS: "0", DEBOUNCE_WAIT_FOR_CHECKS: "true" };
  const { stdout } = await debouncer(["demo"], { env });
  expect(stdout.match(/^\S+(?= +OUT .*"pr_number":"12")/gm)).toEqual(["0:02", "0:40"]);
});

test("serve dispatches at once too, and its stand-in's links lead to a page", async () => {
  const cwd = scratchFolder();
  const { origin, printed } = await startServer({ cwd, env: { DEBOUNCE_QUIET_SECONDS: "0" } });
  await debouncer(["send", resolve("examples/pull_request.opened.json"), "--url", origin], { cwd });
  const [, link] = await printed(/"outcome":"started".*"run":"(.*?)"/);
  expect(await (await fetch(link)).text()).toContain("state: queued");
});

test("serve needs no settings, prints a command that works, and keeps its store through a kill", async () => {
  const cwd = scratchFolder();
  const first = await startServer({ cwd });
  const [, command] = await first.printed(/npx debouncer (send .*)/);
  expect(first.output.stdout).toContain("local stand-in for GitHub");
  expect(await debouncer(command.split(" "), { cwd })).toMatchObject({
    code: 0,
    stdout: "202 recorded: acme/widgets#12\n",
  });
  await first.kill();
  // What a write that the kill cut short would leave.
  const marks = join(cwd, ".debouncer/entries/local/site:debouncer/marks");
  writeFileSync(join(marks, readdirSync(marks)[0], ".x1y2z3"), "");

  const second = await startServer({ cwd });
  expect((await debouncer(["flush", "--url", second.origin], { cwd })).code).toBe(0);
  await second.printed(/Stand-in GitHub: started refresh.yml in acme\/widgets .*"pr_number":"12"/);
  expect((await fetch(`${second.origin}/health`)).status).toBe(200);
  for (const secret of readFileSync(join(cwd, ".debouncer/secrets.env"), "utf8").match(
    /(?<==)\w+/g,
  )) {
    expect(first.output.stdout + second.output.stdout).not.toContain(secret);
  }
});

test("serve reads .env as people save it, and its stand-in answers for checks", async () => {
  const cwd = scratchFolder();
  const lines = [
    "\ufeffDISPATCH_WORKFLOW = 'mine.yml' ",
    "",
    "# a note",
    "export DEBOUNCE_WAIT_FOR_CHECKS=True",
    "DEBOUNCE_QUIET_SECONDS=0",
    "ADMIN_TOKEN=",
  ];
  writeFileSync(join(cwd, ".env"), lines.join("\r\n"));
  writeFileSync(join(cwd, "check_suite.json"), JSON.stringify(suite(3).payload));
  const { origin, output, printed } = await startServer({ cwd });
  await debouncer(["send", "check_suite.json", "--url", origin], { cwd });
  const [, workflow] = await printed(/started (\S+) in/);
  expect([workflow, output.stderr]).toEqual(["mine.yml", ""]);
});

test("the build leaves the command executable, which npx does only the first time it meets a folder", () => {
  expect(statSync(CLI).mode & 0o111).toBe(0o111);
});

test("serve says when its port is taken", async () => {
  const { origin } = await startServer();
  expect(await debouncer(["serve", "--port", new URL(origin).port])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--port"),
  });
});

test("init writes a site and overwrites nothing", async () => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "netlify/functions"), { recursive: true });
  writeFileSync(join(cwd, "netlify/functions/flush.ts"), "mine");
  const { code, stdout } = await debouncer(["init"], { cwd });
  const read = (path) => readFileSync(resolve(cwd, path), "utf8");
  expect([code, read("netlify/functions/flush.ts")]).toEqual([0, "mine"]);
  expect(stdout).not.toContain("flush.mts");
  expect(stdout).toContain("kept   netlify/functions/flush.ts");
  expect(read("netlify/functions/operator.mts")).toContain(
    'from "github-webhook-debouncer/operator"',
  );
  expect(read(".github/workflows/refresh.yml")).toBe(read(resolve("examples/refresh.yml")));
  expect((await debouncer(["init"], { cwd })).stdout).not.toContain("wrote");
});

test("every command has help with an example, and bad usage exits with 2", async () => {
  const names = (await debouncer(["--help"])).stdout
    .match(/(?<=^ {2})[a-z]+/gm)
    .filter((name) => name !== "help");
  expect(names.sort().join(" ")).toBe(
    "demo doctor drop flush init pause redeliver resume send serve setup simulate status why",
  );
  for (const name of names) {
    expect(await debouncer([name, "--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Example:\n  debouncer ${name}`),
    });
  }
  for (const args of [[], ["nothing"], ["why"], ["status", "--nothing"]])
    expect((await debouncer(args)).code).toBe(2);
});
