import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { generateTrace, traceText } from "../../bench/generate.ts";
import { compare } from "../../src/simulator/compare.ts";
import { RUN_MS, Runners } from "../../src/simulator/runners.ts";
import { parseTrace } from "../../src/simulator/trace.ts";
import { HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { cleanUp, scratchFolder } from "../support/cleanup.ts";
import { START } from "../support/clock.ts";
import { comment, push, shaOf, suite } from "../support/payloads.ts";
import { deadOrigin, debouncer, startGitHub } from "../support/processes.ts";
import { times } from "../support/random.ts";
import { TestSite } from "../support/site.ts";

const PULL = { repo: "acme/widgets", pr: 1, sha: shaOf(1) };
const ended = (second, conclusion = "success") => ({
  ...PULL,
  t: START + second * SECOND,
  event: "check_suite",
  action: "completed",
  startedAt: START,
  conclusion,
});
const SMALL = [
  { ...PULL, t: START + 10 * SECOND, event: "pull_request", action: "opened" },
  ...[20, 30, 200, 400, 430].map((second) => ended(second)),
];

test("each policy's figures are those worked out on paper", async () => {
  const { events, ignored, news, policies } = await compare([
    ...SMALL,
    { ...ended(500), event: "check_run" },
  ]);
  expect([events, ignored, news]).toEqual([6, 1, 2]);
  expect(
    policies.map((each) => [
      each.name,
      each.runs,
      each.cancelled,
      each.medianDelaySeconds,
      each.p95DelaySeconds,
      each.missed,
    ]),
  ).toEqual([
    ["One run per event", 6, 1, 0, 0, 0],
    ["Leading edge, 45 s", 3, 0, 0, 0, 1],
    ["Check suites only, 45 s", 4, 0, 0, 50, 0],
    ["Trailing, 45 s", 3, 0, 50, 110, 0],
    ["Debouncer, defaults", 3, 0, 50, 110, 0],
    ["Wait for checks", 2, 0, 50, 110, 0],
    ["Wait for checks, 5 s quiet", 2, 0, 50, 50, 0],
    ["At once, waiting for checks", 2, 0, 0, 0, 0],
    ["Batching", 3, 0, 50, 110, 0],
  ]);
});

test("it predicts the runs of the deployed functions, from a trace and from their log", async () => {
  const trace = generateTrace(3, 300);
  const offset = START - Math.floor(trace[0].t / MINUTE) * MINUTE;
  for (const { name, settings, runs } of (await compare(trace)).policies.filter(
    (policy) => policy.settings,
  )) {
    const site = new TestSite(settings);
    const runners = new Runners();
    site.github.onRun = (run) => {
      const group = run.inputs.targets
        ? undefined
        : `${run.inputs.repository}#${run.inputs.pr_number}`;
      Object.assign(run, { startsAt: runners.add(group, run.at).startsAt, runMs: RUN_MS });
    };
    for (const kind of Object.keys(site.latencyMs)) site.latencyMs[kind] = 0;
    for (const { t, event, pr, ...options } of trace) {
      const make = { pull_request: push, check_suite: suite, issue_comment: comment }[event];
      site.deliverAt(t + offset - START, () => {
        // Its suites exist from the push on.
        const own = trace.filter(
          (each) => each.event === "check_suite" && each.sha === options.sha,
        );
        site.github.suites.set(
          options.sha,
          own.map((each) => ({ endsAt: each.t + offset })),
        );
        return make(pr, options);
      });
    }
    await site.runMinutes((trace.at(-1).t - trace[0].t) / MINUTE + 40);
    expect([name, site.github.runs.length]).toEqual([name, runs]);

    const pasted = site.lines
      .map(
        (line) =>
          `Mar 1, 12:00:01 PM: 5a1b2c3d INFO   ${line}\r\nMar 1, 12:00:01 PM: 5a1b2c3d Duration: 61 ms`,
      )
      .join("\r\n");
    await cleanUp();
    const fromLog = parseTrace(`${pasted}\n${pasted}`);
    expect(
      fromLog.map(({ t, event, repo, pr, sha }) => [t - offset, event, repo, pr, sha]),
    ).toEqual(trace.map(({ t, event, repo, pr, sha }) => [t, event, repo, pr, sha]));
  }
});

test("DISPATCH_EVENTS chooses the events, pushes among them", async () => {
  const merges = [0, 20, 40].map((second) => ({
    t: START + second * SECOND,
    event: "push",
    repo: PULL.repo,
    sha: shaOf(second, "merge"),
  }));
  const runsWith = async (DISPATCH_EVENTS) => {
    const { events, policies } = await compare(parseTrace(traceText([...SMALL, ...merges])), {
      DISPATCH_EVENTS,
    });
    return [events, policies.find(({ name }) => name === "Wait for checks").runs];
  };
  expect([await runsWith(""), await runsWith("check_suite"), await runsWith("Push")]).toEqual([
    [6, 2],
    [5, 1],
    [3, 1],
  ]);
});

test.each([
  ["At once", "much CI", SMALL],
  [
    "Debouncer, defaults",
    "comments half a minute apart",
    times(9).map((index) => ({ ...PULL, t: START + index * 30 * SECOND, event: "issue_comment" })),
  ],
  [
    "Batching",
    "more than the rate lets out",
    times(1500).map((index) => ({ ...PULL, pr: index + 1, t: START, event: "issue_comment" })),
  ],
])("it recommends %s for %s", async (name, _, trace) => {
  expect((await compare(trace)).recommendation.name).toContain(name);
});

describe("a trace", () => {
  test("as people save it reads as a clean one", () => {
    const typed = SMALL.toReversed().map(
      (line) =>
        `  ${JSON.stringify({ ...line, repo: " Acme/Widgets", pr: "1", sha: line.sha.toUpperCase(), note: 1 })}\t`,
    );
    expect(parseTrace(`\ufeff${typed.join("\r\n\r\n")}`)).toEqual(SMALL);
  });

  test.each([
    ['{"t":1,', "Line 3 is not a whole JSON object"],
    ["[]", "Line 3 is not a whole JSON object"],
    ['{"event":"status","repo":"a/b","pr":1}', "Line 3: t is missing"],
    [
      '{"t":1800000000,"event":"status","repo":"a/b","pr":1}',
      "Line 3: t must be in epoch milliseconds, and looks like seconds",
    ],
    ['{"t":1,"event":"status","repo":"widgets","pr":1}', "Line 3: repo must be owner/name"],
    ['{"t":1,"event":"issue_comment","repo":"a/b","pr":null}', "Line 3: it needs pr"],
    [
      '{"t":1,"event":"check suite","repo":"a/b","pr":1}',
      "Line 3: event must be spelled as GitHub spells it",
    ],
    ['INFO {"type":"delivery","at":"2027', "Line 3 is not a whole JSON object"],
  ])("with the line %s is refused by its number", (line, message) => {
    expect(() => parseTrace(`${JSON.stringify(SMALL[0])}\n\n${line}\n`)).toThrow(message);
  });

  test("with any value in any field is refused by line, or replayed with no news missed", async () => {
    const field = fc.constantFrom(
      "t",
      "event",
      "action",
      "repo",
      "pr",
      "sha",
      "startedAt",
      "conclusion",
    );
    const value = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.constantFrom("status", "issue_comment", "abcd", 0, 2 ** 40, 1e30),
    );
    await fc.assert(
      fc.asyncProperty(fc.nat(SMALL.length - 1), field, value, async (index, name, odd) => {
        let events = [];
        try {
          events = parseTrace(traceText(SMALL.with(index, { ...SMALL[index], [name]: odd })));
        } catch (error) {
          expect(error.message).toMatch(new RegExp(`^Line ${index + 1}: `));
          return;
        }
        expect(
          (await compare(events)).policies.find(({ name }) => name.includes("defaults")).missed,
        ).toBe(0);
      }),
      { numRuns: 1000 },
    );
  });
});

describe("the command", () => {
  test("ends with the settings to paste, the chosen events included", async () => {
    const options = { input: traceText(SMALL), env: { DISPATCH_EVENTS: "Check_Suite" } };
    expect((await debouncer(["simulate", "-"], options)).stdout).toMatch(
      /1 run, a refresh 20 s after the news, and about \d+ credits a month\.\n\nDEBOUNCE_WAIT_FOR_CHECKS=true\nDEBOUNCE_QUIET_SECONDS=0\nDISPATCH_EVENTS=check_suite\n$/,
    );
  });

  test("prints a table or JSON, and draws a chart", async () => {
    const cwd = scratchFolder();
    const input = traceText(SMALL);
    expect(
      (await debouncer(["simulate", "-", "--svg", "chart.svg"], { input, cwd })).stdout,
    ).toMatch(/^Trailing, 45 s +3 +50% +0 +50 s +110 s +70 s +0 +\d+$/m);
    expect(
      readFileSync(join(cwd, "chart.svg"), "utf8").match(/<circle cx="\d+" cy="\d+"/g),
    ).toHaveLength(9);
    expect(JSON.parse((await debouncer(["simulate", "-", "--json"], { input })).stdout)).toEqual(
      await compare(SMALL),
    );
  });

  test.each([
    [["-"], "holds no event"],
    [["missing.jsonl"], "missing.jsonl"],
    [[], "either a file or --repo"],
    [["--repo", "acme/widgets", "--days", "a week"], "--days must be"],
    [["--repo", "acme/widgets"], "No answer from GitHub"],
  ])("%j exits with 2", async (args, message) => {
    const env = { GITHUB_API_URL: await deadOrigin() };
    expect(await debouncer(["simulate", ...args], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });

  test("builds a trace from more workflow runs than one search returns", async () => {
    const { github, env } = await startGitHub();
    const time = (at) => new Date(at - (at % SECOND)).toISOString();
    const firstAt = Date.now() - 40 * HOUR;
    github.history = times(2600).map((id) => {
      const commit = Math.floor(id / 13);
      const at = firstAt + commit * 10 * MINUTE;
      const listed = commit % 2 ? [{ number: commit, base: { repo: { id: 1 } } }] : [];
      const run = {
        id,
        status: "completed",
        conclusion: "success",
        head_sha: shaOf(commit),
        head_branch: `topic-${commit}`,
        repository: { id: 1 },
      };
      return {
        ...run,
        event: id % 13 ? "pull_request" : "schedule",
        pull_requests: listed,
        created_at: time(at),
        updated_at: time(at + (id % 13) * MINUTE),
      };
    });
    const { stdout, stderr } = await debouncer(
      ["simulate", "--repo", "acme/widgets", "--days", "2", "--json"],
      {
        env,
      },
    );
    expect(JSON.parse(stdout)).toMatchObject({ events: 200 * (1 + 12), news: 400 });
    expect(stderr).toMatch(/100%, 2600 workflow runs\n$/);
  });
});
