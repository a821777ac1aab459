import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { comment } from "../support/payloads.ts";
import { deadOrigin, debouncer, listen, startDeployment } from "../support/processes.ts";
import { SETTINGS } from "../support/site.ts";

const PAYLOAD = resolve("examples/pull_request.opened.json");
const COMMANDS = [["status"], ["why", "acme/widgets#12"], ["pause"], ["resume"], ["flush"]];

test("an operator pauses, asks why, resumes and flushes", async () => {
  const { github, run } = await startDeployment();
  expect(await run(["pause", " Acme/Widgets "])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Paused acme/widgets"),
  });
  expect(JSON.parse((await run(["send", PAYLOAD, "--json"])).stdout)).toEqual({
    code: 202,
    status: "recorded",
    keys: ["acme/widgets#12"],
  });

  for (const pull of ["acme/widgets#12", "https://github.com/Acme/widgets/pull/12/files?w=1#top"]) {
    expect(await run(["why", pull])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("acme/widgets#12: held. Paused until"),
    });
  }
  expect((await run(["status"])).stdout).toMatch(
    /^Healthy.*1 held.*\nPaused: acme\/widgets\. Undo it with `debouncer resume acme\/widgets`\.\n[\s\S]*last week, at least 1 delivery became 0 runs[\s\S]*\nHeld\n +acme\/widgets#12/,
  );
  expect(await run(["flush"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("1 still waiting"),
  });
  expect((await run(["resume", "acme/widgets#12"])).code).toBe(1);

  expect(JSON.parse((await run(["resume", "--json"])).stdout)).toMatchObject({
    scope: "*",
    paused: [],
  });
  expect((await run(["flush", "acme/widgets#12"])).code).toBe(0);
  expect(github.refreshed()).toEqual([12]);
  expect((await run(["why", "acme/widgets#12"])).stdout).toMatch(
    /Last run .*queued .*actions\/runs\/1/,
  );
  expect(JSON.parse((await run(["status", "--json"])).stdout).recent).toMatchObject([
    { key: "acme/widgets#12", why: "flush" },
  ]);
});

test("bad news exits with 1, and GitHub's words stay on their line", async () => {
  const refusal = () =>
    Response.json({ message: "No\n::error::owned \u001b[2J ##[error]" }, { status: 422 });
  const { run } = await startDeployment({ FEED_ALLOWED_ORIGINS: "*" }, refusal);
  await run(["send", PAYLOAD]);
  expect(await run(["flush"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("1 failed"),
  });
  expect(await run(["why", "acme/widgets#13"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("No event was recorded"),
  });
  for (const args of [["status"], ["why", "acme/widgets#12"], ["status", "--json"]]) {
    const { code, stdout } = await run(args);
    expect([code, stdout]).toEqual([1, expect.stringContaining("owned")]);
    expect(stdout).not.toMatch(/^\s*::|##\[/m);
    expect(stdout).not.toContain("\u001b");
  }
});

describe("with no answer, a command exits with 2 and names the cause", () => {
  test("a wrong or missing token", async () => {
    const { run } = await startDeployment();
    for (const args of COMMANDS) {
      expect(await run(args, { ADMIN_TOKEN: "wrong" })).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining("refused ADMIN_TOKEN"),
      });
    }
    expect(
      JSON.parse((await run(["status", "--json"], { ADMIN_TOKEN: "" })).stdout).error,
    ).toContain("ADMIN_TOKEN is not set");
  });

  test.each([
    ["Could not reach", deadOrigin],
    ["not as a debouncer would", () => listen(() => Response.json({ hello: "world" }))],
    [
      "project is public",
      () => listen(() => new Response(null, { status: 302, headers: { location: "/login" } })),
    ],
  ])("%s", async (message, originOf) => {
    const url = await originOf();
    for (const args of [...COMMANDS, ["send", PAYLOAD]]) {
      expect(await debouncer([...args, "--url", url], { env: SETTINGS })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(message),
      });
    }
  });

  test.each([
    [["pause", ""], "is not owner/repo"],
    [["pause", "https://github.com/acme/widgets/issues/3"], "is not owner/repo"],
    [["why", "widgets"], "is not owner/repo"],
    [["drop"], "missing required argument"],
    [["status", "--url", "http://site.localhost"], "Use https"],
    [["send", resolve("tsconfig.json")], "Add --event"],
  ])("%j", async (args, message) => {
    const env = { ...SETTINGS, DEBOUNCER_URL: await deadOrigin() };
    expect(await debouncer(args, { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

test("send takes a file as people save it, and reports a refusal", async () => {
  const { run } = await startDeployment();
  const file = join(scratchFolder(), "saved.json");
  writeFileSync(
    file,
    `\ufeff\r\n${JSON.stringify(comment(7, { body: "é 🚀" }).payload, null, 2).replaceAll("\n", "\r\n")}\r\n`,
  );
  const send = (overrides?) => run(["send", file, "--event", "Issue_Comment"], overrides);
  expect(await send()).toMatchObject({ code: 0, stdout: "202 recorded: acme/widgets#7\n" });
  expect(await send({ GITHUB_WEBHOOK_SECRET: "wrong" })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^401 refused/),
  });
});
