import { createPrivateKey } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { parse } from "dotenv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readIntakeSettings } from "../../src/config/intake.ts";
import { readSiteSettings } from "../../src/config/site.ts";
import { appKey, asApp } from "../support/fake-github.ts";
import { SETTINGS } from "../support/site.ts";

const read = (env) => readSiteSettings({ ...SETTINGS, ...env });

const sources = readdirSync("src/config").map((file) => readFileSync(`src/config/${file}`, "utf8"));
const VARIABLES = [...new Set(sources.join().match(/(?<=\(env, "|env\.)[A-Z_]{4,}/g))];

test("the defaults are 45 s, 300 s and 60 a minute, with every saving but back-pressure off", () => {
  expect(read({}).dispatch).toMatchObject({
    quietMs: 45_000,
    maxWaitMs: 300_000,
    maxPerMinute: 60,
    waitForChecks: false,
    batch: false,
    dryRun: false,
  });
});

test.each([
  [
    { DEBOUNCE_MAX_WAIT_SECONDS: "45" },
    /^DEBOUNCE_MAX_WAIT_SECONDS \(45\) must be above DEBOUNCE_QUIET_SECONDS \(45\)/,
  ],
  [{ DEBOUNCE_QUIET_SECONDS: "45s" }, /^DEBOUNCE_QUIET_SECONDS must be a whole number/],
  [{ DISPATCH_MAX_PER_MINUTE: "0" }, /^DISPATCH_MAX_PER_MINUTE must be a whole number from 1/],
  [{ DISPATCH_BATCH: "maybe" }, /^DISPATCH_BATCH must be true or false/],
  [{ DISPATCH_WORKFLOW: "Refresh" }, /^DISPATCH_WORKFLOW must be the workflow's file name/],
  [{ DISPATCH_REPOSITORY: "automation" }, /^DISPATCH_REPOSITORY must be owner\/name/],
  [{ DISPATCH_REPOSITORY: "" }, /^ALLOWED_REPOSITORIES is not set/],
  [{ ALLOWED_REPOSITORIES: "*/*" }, /^ALLOWED_REPOSITORIES holds "\*\/\*"/],
  [{ DISPATCH_INPUTS: "[]" }, /^DISPATCH_INPUTS must be a JSON object/],
  [{ DISPATCH_INPUTS: '{"a":{}}' }, /^DISPATCH_INPUTS must be a JSON object/],
  [
    { DISPATCH_INPUTS: '{"a":"{{number}}"}' },
    /^DISPATCH_INPUTS has an unknown placeholder.*\{\{pr_number\}\}/,
  ],
  [{ DISPATCH_INPUTS: '{"a":"{pr_number}"}' }, /^DISPATCH_INPUTS has an unknown placeholder/],
  [
    { DISPATCH_INPUTS: JSON.stringify({ ...Array(26).fill("") }) },
    /^DISPATCH_INPUTS has more than 25/,
  ],
  [{ GITHUB_TOKEN: "" }, /^GITHUB_TOKEN is not set/],
  [{ GITHUB_TOKEN: "Bearer abc" }, /^GITHUB_TOKEN holds a space/],
  [{ GITHUB_TOKEN: "", GITHUB_APP_ID: "1" }, /^GITHUB_APP_PRIVATE_KEY is not set/],
  [{ GITHUB_APP_PRIVATE_KEY: "key.pem" }, /^GITHUB_APP_ID is not set/],
  [
    { GITHUB_APP_ID: "1", GITHUB_APP_PRIVATE_KEY: "key.pem" },
    /^GITHUB_APP_PRIVATE_KEY is not a private key/,
  ],
  [{ GITHUB_API_URL: "https://user:password@host" }, /^GITHUB_API_URL must be a plain URL/],
  [{ FEED_ALLOWED_ORIGINS: "*" }, /^FEED_ALLOWED_ORIGINS holds "\*"/],
  [{ ADMIN_TOKEN: "two words" }, /^ADMIN_TOKEN holds characters/],
])("%j is refused by name", (env, message) => {
  expect(read(env).errors.map((error) => error.message)).toEqual([expect.stringMatching(message)]);
});

test("an empty environment is told all that it lacks at once", () => {
  expect(readSiteSettings({}).errors.map(({ variable }) => variable)).toEqual([
    "DISPATCH_WORKFLOW",
    "ALLOWED_REPOSITORIES",
    "GITHUB_TOKEN",
    "GITHUB_WEBHOOK_SECRET",
  ]);
});

test("settings as people type them read as clean ones", () => {
  const typed = {
    GITHUB_TOKEN: `\ufeff${SETTINGS.GITHUB_TOKEN}\r\n`,
    GITHUB_API_URL: `${SETTINGS.GITHUB_API_URL}/ `,
    DISPATCH_REPOSITORY: " Acme/Automation",
    DISPATCH_WORKFLOW: ".github/workflows/refresh.yml",
    DISPATCH_BATCH: " False ",
    DEBOUNCE_QUIET_SECONDS: " 45 ",
    DEBOUNCE_MAX_WAIT_SECONDS: "  ",
  };
  expect(read(typed).dispatch).toEqual(read({}).dispatch);
});

test.each([
  ["as downloaded", (pem) => pem],
  ["with CRLF", (pem) => pem.replaceAll("\n", "\r\n")],
  ["with escaped newlines, in quotes", (pem) => JSON.stringify(pem)],
  ["flattened", (pem) => pem.replaceAll("\n", " ")],
  ["in base64", (pem) => btoa(pem)],
  ["in wrapped base64", (pem) => btoa(pem).replace(/.{76}/g, "$&\n")],
])("an App's key is read %s", (_, spell) => {
  const { privateKey } = read({ ...asApp(), GITHUB_APP_PRIVATE_KEY: spell(appKey()) }).dispatch
    .credentials;
  expect(createPrivateKey(privateKey).equals(createPrivateKey(appKey()))).toBe(true);
});

test("any text in any variable gives settings, or an error that names a variable", () => {
  const value = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.json(),
    fc.webUrl(),
    fc.integer().map(String),
  );
  fc.assert(
    fc.property(fc.dictionary(fc.constantFrom(...VARIABLES), value, { maxKeys: 3 }), (env) => {
      readIntakeSettings({ ...SETTINGS, ...env });
      const { dispatch, errors } = read(env);
      for (const { variable, message } of errors)
        expect(VARIABLES.includes(variable) && message.startsWith(variable)).toBe(true);
      if (dispatch) expect(dispatch.maxWaitMs).toBeGreaterThan(dispatch.quietMs);
    }),
    { numRuns: 1500 },
  );
});

test(".env.example names every variable, and its examples are valid", () => {
  const example = parse(readFileSync(".env.example", "utf8").replace(/^# (?=[A-Z_]+=)/gm, ""));
  expect(Object.keys(example).sort()).toEqual([...VARIABLES, "DEBOUNCER_URL"].sort());
  expect(
    read({ ...example, GITHUB_TOKEN: "token", GITHUB_WEBHOOK_SECRET: "secret" }).errors,
  ).toEqual([]);
});

test("the docs explain every variable", () => {
  const page = readFileSync("docs/settings.md", "utf8");
  expect(VARIABLES.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
