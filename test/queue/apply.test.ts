import fc from "fast-check";
import { expect, test } from "vitest";
import { apply, BLANK } from "../../src/queue/apply.ts";
import { isPending } from "../../src/queue/entry.ts";
import { MINUTE, SECOND } from "../../src/time.ts";
import { delivered, dispatched, failed, T } from "./changes.ts";

const after = (...changes) => changes.reduce(apply, BLANK);
const cancelled = { type: "run-ended", at: T, conclusion: "cancelled" };
const witnessed = (githubAt) => ({ type: "witnessed", githubAt });
const started = (githubAt) => ({ type: "run-started", githubAt });
const green = (at) => delivered(at, { cause: "ci", urgent: false, ci: { sha: "abcd", at } });
const running = (at) => ({ type: "checks-read", at, running: true });
const SENT = [delivered(T), dispatched(T)];

test.each([
  ["an event makes it pending", [delivered(T)], { lastEventAt: T, lastDispatchAt: 0 }],
  [
    "an earlier event still raises lastEventAt",
    [...SENT, delivered(T - 9)],
    { lastEventAt: T + 1, lastDispatchAt: T },
  ],
  [
    "a dispatch covers the events, whatever its own time",
    [delivered(T), dispatched(5)],
    { lastDispatchAt: T, wait: undefined },
  ],
  [
    "a wait keeps its strongest cause",
    [delivered(T, { cause: "bot", bot: "a" }), green(T + 1)],
    { wait: { cause: "bot", bot: "a" } },
  ],
  ["a green suite leaves news urgent", [delivered(T), green(T + 5)], { wait: { urgentAt: T } }],
  [
    "one fresh event ends a backlog",
    [delivered(T, { backlog: true }), delivered(T)],
    { wait: { backlog: undefined } },
  ],
  [
    "a failure backs off, and ends a flush",
    [delivered(T), { type: "forced", at: T }, failed(T), failed(T)],
    { wait: { forcedAt: undefined, delay: { untilAt: T + 115 * SECOND } } },
  ],
  [
    "an event does not cut a back-off short",
    [delivered(T), failed(T), delivered(T + 1)],
    { wait: { delay: { untilAt: T + 55 * SECOND } } },
  ],
  [
    "a hold is asked about again, if seen too soon after a suite",
    [green(T), running(T + 1)],
    { wait: { delay: { untilAt: T + 10 * SECOND } } },
  ],
  [
    "and otherwise stands, from its start",
    [green(T), running(T), running(T + MINUTE)],
    { wait: { delay: { untilAt: T + 30 * MINUTE } } },
  ],
  [
    "a suite wakes a hold",
    [green(T), running(T + MINUTE), green(T + 2 * MINUTE)],
    { wait: { delay: { untilAt: 0 } } },
  ],
  [
    "the end of CI is urgent",
    [green(T), { type: "checks-read", at: T, running: false }],
    { wait: { urgentAt: T } },
  ],
  [
    "a later start covers what was witnessed",
    [...SENT, delivered(T + 5), witnessed(7000), started(8000)],
    { lastDispatchAt: T + 5, wait: undefined },
  ],
  [
    "a start in the same second does not",
    [...SENT, delivered(T + 5), witnessed(7000), started(7000)],
    { lastDispatchAt: T },
  ],
  [
    "nor does an unknown one",
    [...SENT, delivered(T + 5), witnessed(7000), started(undefined)],
    { lastDispatchAt: T },
  ],
  [
    "it covers only what came before it",
    [...SENT, delivered(T + 5), witnessed(7000), green(T + 9), witnessed(9000), started(8000)],
    { lastDispatchAt: T + 5, wait: { urgentAt: T + 5 } },
  ],
  [
    "a cancelled run is owed again",
    [...SENT, cancelled],
    { lastDispatchAt: 0, wait: { cause: "cancelled-run" } },
  ],
  [
    "but not a fourth time",
    [
      ...SENT,
      ...Array(3)
        .fill([cancelled, dispatched(T)])
        .flat(),
      cancelled,
    ],
    { lastDispatchAt: T, sent: { repeats: 3 } },
  ],
  [
    "a new event starts the repeats anew",
    [...SENT, cancelled, dispatched(T), cancelled, delivered(T + 1), dispatched(T)],
    { sent: { repeats: undefined } },
  ],
  [
    "a failed run is not owed",
    [...SENT, { ...cancelled, conclusion: "failure" }],
    { lastDispatchAt: T, sent: { conclusion: "failure" } },
  ],
  [
    "nor is one that was dropped",
    [...SENT, { type: "dropped", reason: "operator" }, cancelled],
    { lastDispatchAt: T },
  ],
])("%s", (_, changes, expected) => expect(after(...changes)).toMatchObject(expected));

test("an entry has a wait exactly while it is pending, and an event always leaves it so", () => {
  const at = fc.integer({ min: T, max: T + 100 });
  const anyChange = fc.oneof(
    ...[delivered, green, dispatched, failed, running, witnessed, started].map((make) =>
      at.map(make),
    ),
    at.map((at) => delivered(at, { cause: "maybe-own-run" })),
    at.map((at) => ({ type: "forced", at })),
    fc.constantFrom(cancelled, { type: "dropped", reason: "own-run" }, { type: "head-moved" }),
  );
  const property = fc.property(fc.array(anyChange, { maxLength: 30, size: "max" }), (changes) => {
    changes.reduce((before, change) => {
      const copy = structuredClone(before);
      const entry = apply(before, change);
      expect(before).toEqual(copy);
      expect(entry.wait !== undefined).toBe(isPending(entry));
      if (change.type === "delivered")
        expect(isPending(entry) && entry.lastEventAt > before.lastEventAt).toBe(true);
      return entry;
    }, BLANK);
  });
  fc.assert(property, { numRuns: 500 });
});
