import { execSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { scratchFolder } from "../support/cleanup.ts";
import { debouncer } from "../support/processes.ts";

test.each([
  ["no .gitignore", undefined],
  ["a .gitignore of its own", "/node_modules\r\nmine"],
])("in a folder with %s, no secret can be committed after init", async (_, own) => {
  const cwd = scratchFolder();
  if (own) writeFileSync(join(cwd, ".gitignore"), own);
  await debouncer(["init"], { cwd });
  const written = readFileSync(join(cwd, ".gitignore"), "utf8");
  const secrets = [".env", "app.private-key.pem", ".debouncer/secrets.env"];
  const command = `git init -q && git check-ignore .env.example ${secrets.join(" ")}`;
  expect(execSync(command, { cwd, encoding: "utf8" }).trim().split("\n")).toEqual(secrets);
  expect(written.startsWith(own ? `${own}\r\n.env\r\n` : "node_modules/\n")).toBe(true);
  await debouncer(["init"], { cwd });
  expect(readFileSync(join(cwd, ".gitignore"), "utf8")).toBe(written);
});

test("no example has both a schedule and a dispatch trigger; init writes one of each", async () => {
  const cwd = scratchFolder();
  await debouncer(["init"], { cwd });
  const triggersIn = (folder) =>
    readdirSync(folder)
      .filter((file) => file.endsWith(".yml"))
      .map((file) => Object.keys(parse(readFileSync(join(folder, file), "utf8")).on).join());
  expect(triggersIn(join(cwd, ".github/workflows"))).toEqual(["schedule", "workflow_dispatch"]);
  expect(new Set(triggersIn("examples"))).toEqual(new Set(["schedule", "workflow_dispatch"]));
});

async function initWithDependency(source, files = {}) {
  const parent = scratchFolder();
  const cwd = join(parent, "site");
  mkdirSync(cwd);
  const manifest = JSON.stringify({ dependencies: { "github-webhook-debouncer": source } });
  for (const [path, content] of Object.entries({ "package.json": manifest, ...files }))
    writeFileSync(join(cwd, path), content);
  const { stdout } = await debouncer(["init"], { cwd });
  const read = (path) => existsSync(join(cwd, path)) && readFileSync(join(cwd, path), "utf8");
  return { stdout, read, isUntouched: read("package.json") === manifest };
}

test("a tarball from outside the folder is brought in", async () => {
  const { read } = await initWithDependency("file:../a.tgz", { "../a.tgz": "packed" });
  expect([read("a.tgz"), read("package.json")]).toEqual([
    "packed",
    expect.stringContaining('"file:a.tgz"'),
  ]);
});

test.each([
  ["file:../clone", {}, true],
  ["git+file:///clone", {}, true],
  ["file:../a.tgz", { "../a.tgz": "packed", "a.tgz": "another" }, true],
  ["file:a.tgz", { "a.tgz": "packed" }, false],
  ["git+https://example.com/clone.git", {}, false],
])(
  "a package from %s is left alone, with a word if Netlify lacks it",
  async (source, files, warns) => {
    const { stdout, isUntouched } = await initWithDependency(source, files);
    expect([isUntouched, stdout.includes("cannot reach")]).toEqual([true, warns]);
  },
);
