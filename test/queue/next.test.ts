import { expect, test } from "vitest";
import { readSiteSettings } from "../../src/config/site-settings.ts";
import { gatesOf } from "../../src/queue/gates.ts";
import { change, emptyLedger } from "../../src/queue/ledger.ts";
import { next } from "../../src/queue/next.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { CHECKS, SETTINGS } from "../support/site.ts";
import { delivered, dispatched, failed, RUN, T } from "./changes.ts";

const KEY = "acme/widgets#1";
const NOW = T + 2 * MINUTE;

const green = delivered(T, { cause: "ci", urgent: false, ci: { sha: "abcd", at: T } });
const forced = { type: "forced", at: NOW };
const FOLLOW_UP = [delivered(T - HOUR), dispatched(T), delivered(T)];
const WAITING = [...FOLLOW_UP, { type: "run-waiting", at: NOW, untilAt: NOW + MINUTE }];

const run = (fields) => (ledger) =>
  ledger.runs.set(RUN, { at: T, readAt: T, keys: [KEY], started: false, ...fields });
const budget = (fields) => (ledger) =>
  ledger.budgets.set("the token", { dispatchRate: 0, lookUps: 0, usedAt: NOW, ...fields });
const spent = budget({ quota: { limit: 5000, remaining: 100, resetAt: NOW + HOUR } });
const breaker = (fields) => (ledger) =>
  ledger.breakers.set("acme/widgets", {
    refusals: 3,
    sinceAt: T,
    refusedAt: NOW - MINUTE,
    status: 404,
    ...fields,
  });
const loop = (count) => (ledger) => ledger.loops.set(KEY, { count, startedAt: 0, lastRunAt: T });
const draft = (ledger) => ledger.heads.learnState(KEY, { at: T, closed: false, draft: true }, T);
const pause = (ledger) => ledger.paused.push("acme/widgets");
const minute = (fields) => (ledger) => Object.assign(ledger.minute, { at: NOW, ...fields });
const pushed = (ledger) => ledger.heads.learnCommit(KEY, { sha: "beef", at: T, moves: true }, T);

// Each row: the entry's changes, what else the ledger holds, the settings, and the step.
test.each([
  ["dispatch quiet", [delivered(T)], [], {}],
  ["wait quiet", [delivered(NOW - SECOND)], [], {}],
  ["wait max-wait", [delivered(NOW - 290 * SECOND), delivered(NOW)], [], {}],
  ["dispatch quiet", [delivered(NOW), delivered(NOW)], [], { DEBOUNCE_QUIET_SECONDS: "0" }],
  ["dispatch flush", [delivered(NOW), failed(NOW), forced], [breaker()], {}],
  ["wait resume", [delivered(T), forced], [pause], {}],
  ["drop not-allowed", [delivered(T)], [pause], { ALLOWED_REPOSITORIES: "other/*" }],
  ["wait settings", [delivered(T)], [], { ALLOWED_REPOSITORIES: "acme" }],
  ["wait settings", [delivered(T)], [], { DISPATCH_EVENTS: "nothing" }],
  ["wait draft", [delivered(T)], [draft], { IGNORE_DRAFTS: "true" }],
  ["drop expired", [delivered(NOW - 31 * DAY)], [draft], { IGNORE_DRAFTS: "true" }],
  ["dispatch quiet", [delivered(T)], [draft], {}],
  ["read-pull", [delivered(T)], [], { IGNORE_DRAFTS: "true" }],
  ["read-pull", [delivered(T), forced], [], { DISPATCH_INPUTS: '{"sha": "{{sha}}"}' }],
  ["wait retry", [delivered(T), failed(NOW)], [], {}],
  ["drop expired", [delivered(NOW - 31 * DAY), failed(T)], [], {}],
  ["wait breaker", [delivered(T)], [breaker()], {}],
  ["dispatch quiet", [delivered(T)], [breaker({ refusals: 2 })], {}],
  ["dispatch quiet", [delivered(T)], [breaker({ status: 422 })], {}],
  [
    "wait breaker",
    [delivered(T)],
    [breaker({ status: 422 }), minute({ probes: new Map([["acme/automation", 3]]) })],
    {},
  ],
  ["wait rate-limit", [delivered(T), forced], [budget({ blocked: { untilAt: NOW + 1 } })], {}],
  ["wait tick", [delivered(T)], [minute({ dispatches: 60 })], {}],
  ["dispatch quiet", [delivered(T)], [minute({ at: NOW - MINUTE, dispatches: 60 })], {}],
  ["dispatch quiet", [green], [loop(19)], {}],
  ["wait loop", [green], [loop(20)], {}],
  ["dispatch quiet", [green, delivered(T)], [loop(20)], {}],
  ["read-checks", [green], [], CHECKS],
  ["dispatch quiet", [green, delivered(T)], [], CHECKS],
  ["wait hold", [green, { type: "checks-read", at: NOW, running: true }], [], CHECKS],
  ["wait look-up", [green], [spent], CHECKS],
  ["read-run", FOLLOW_UP, [run()], {}],
  ["dispatch quiet", FOLLOW_UP, [run({ started: true })], {}],
  ["dispatch quiet", FOLLOW_UP, [run({ at: NOW - HOUR })], {}],
  ["dispatch quiet", FOLLOW_UP, [run(), spent], {}],
  ["wait look-up", FOLLOW_UP, [run({ readAt: NOW }), spent], {}],
  ["dispatch quiet", FOLLOW_UP, [run({ at: NOW - 59 * SECOND }), pushed], {}],
  ["read-run", FOLLOW_UP, [run({ at: NOW - 61 * SECOND }), pushed], {}],
  ["wait runner", WAITING, [run()], {}],
  ["read-run", [...WAITING, delivered(T + 1)], [run()], {}],
  ["read-run", [...WAITING, { type: "witnessed", githubAt: T }], [], {}],
  ["dispatch quiet", [...WAITING, { type: "witnessed", githubAt: T }, delivered(T + 1)], [], {}],
])("%# %s", (expected, changes, states, settings) => {
  const ledger = emptyLedger();
  for (const each of changes) change(ledger, KEY, each);
  for (const set of states) set(ledger);
  const gates = gatesOf(ledger, readSiteSettings({ ...SETTINGS, ...settings }));
  const step = next(KEY, ledger.entries.get(KEY), gates, NOW);
  expect(`${step.do} ${step.reason ?? step.why ?? ""}`.trim()).toBe(expected);
});
