import { execSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/time.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { bundleSite, packagesLoadedBy } from "../support/netlify-bundle.ts";
import { push } from "../support/payloads.ts";
import { AT_ONCE, FEED, TestSite } from "../support/site.ts";

/** A function loads GitHub's client from the disk when it first needs it. */
const LOADING_MS = 5 * SECOND;

// Under NODE_ENV=production npm would leave out what a git install needs to build.
const sh = (command, cwd) =>
  execSync(command, {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    env: { ...process.env, NODE_ENV: "" },
  });

/** Bundles a site as Netlify does, checks the manifest, and runs the bundles to a dispatch. */
async function expectDeployable(root) {
  const { functions, entryOf } = await bundleSite(root);
  expect(functions).toMatchObject({
    "github-webhook": { runtimeVersion: "nodejs24.x" },
    flush: { schedule: "* * * * *" },
    changes: { routes: [{ pattern: "/changes" }] },
    operator: { routes: [{ pattern: "/" }, { pattern: "/health" }, { pattern: "/api/*" }] },
  });
  const webhookFiles = readdirSync(resolve(dirname(entryOf("github-webhook")), "../.."), {
    recursive: true,
  });
  expect(webhookFiles.filter((file) => /node_modules\/(hono|commander|jose)\b/.test(file))).toEqual(
    [],
  );
  // It ships GitHub's client for its wakes, and must not load that for every delivery.
  const imports = await packagesLoadedBy(entryOf("github-webhook"));
  expect(imports.filter((name) => name.startsWith("@octokit/"))).toEqual([
    "@octokit/webhooks-methods",
  ]);

  const loaded = {};
  for (const name of Object.keys(functions))
    loaded[name] = (await import(pathToFileURL(entryOf(name)).href)).default;
  const site = Object.assign(new TestSite(FEED), { functions: loaded });
  const tab = await site.openTab();
  await site.deliver(push(12));
  site.at(MINUTE, () => site.keepToRealTime(LOADING_MS));
  await site.runMinutes(1);
  expect([
    site.github.refreshed(),
    (await tab.poll()).entities,
    (await site.get("/health")).code,
  ]).toEqual([[12], ["pull:acme/widgets#12"], 200]);

  site.redeploy(AT_ONCE);
  site.keepToRealTime(LOADING_MS);
  await site.deliver(push(13));
  await site.pass(15 * SECOND);
  expect(site.github.refreshed()).toEqual([12, 13]);
}

test("the repository deploys as it is, and publishes no source", async () => {
  const [, published] = readFileSync("netlify.toml", "utf8").match(/^publish = "(.*)"/m);
  expect(readdirSync(published)).toEqual(["robots.txt"]);
  await expectDeployable(resolve("."));
});

/** The working tree as a repository of its own, with nothing built or installed. */
function freshRepository() {
  const folder = scratchFolder();
  for (const file of sh("git ls-files --cached --others --exclude-standard")
    .trim()
    .split("\n")
    .filter(existsSync))
    cpSync(file, join(folder, file));
  sh(
    "git init -q && git add -A && " +
      "git -c user.name=test -c user.email=test@localhost commit -qm test",
    folder,
  );
  return folder;
}

function tarball() {
  const folder = scratchFolder();
  sh(`npm pack --pack-destination ${folder}`);
  return join(folder, readdirSync(folder)[0]);
}

test.each([
  ["a tarball", tarball],
  ["a git URL", () => `git+${pathToFileURL(freshRepository())}`],
])("installed from %s, the demo runs and init writes a site that dispatches", async (_, source) => {
  const root = scratchFolder();
  // From version 12, npm installs nothing from git without this.
  sh("npm init -y && npm config set allow-git=root --location=project", root);
  const from = source();
  sh(`npm install ${from}`, root);
  expect(sh("npx --no debouncer demo", root)).toContain(
    "71 deliveries went in, and 2 runs came out.",
  );
  sh("npx --no debouncer init", root);
  if (from.endsWith(".tgz")) {
    // As in Netlify's build, which has only the folder.
    rmSync(from);
    expect(readFileSync(join(root, "package-lock.json"), "utf8")).not.toContain("file:..");
    sh("npm ci", root);
  }

  writeFileSync(
    join(root, "typed.mts"),
    `import { createFeedToken } from "github-webhook-debouncer";
     import { watchChanges } from "github-webhook-debouncer/client";
     import { flush } from "github-webhook-debouncer/flush";
     export const answer: Promise<Response> = flush(new Request("http://localhost"));
     export const stop: () => void = watchChanges({
       url: "", getToken: () => createFeedToken({ secret: "", repos: [] }),
       onChange() {}, onExpired() {},
     });`,
  );
  const tsc = resolve("node_modules/.bin/tsc");
  sh(`${tsc} --noEmit --strict --skipLibCheck --module nodenext typed.mts`, root);
  await expectDeployable(root);
});
