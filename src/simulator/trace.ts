import * as v from "valibot";
import { MAX_NUMBER, REPOSITORY, SHA } from "../keys.ts";
import { isCi, type TraceEvent } from "./event.ts";

const MAX_LINES = 2_000_000;

const unlessBlank = <T>(
  schema: v.GenericSchema<unknown, T>,
): v.GenericSchema<unknown, T | undefined> =>
  v.pipe(
    v.unknown(),
    v.transform((value) => (value === null || value === "" ? undefined : value)),
    v.optional(schema),
  );

const Word = v.pipe(v.string("must be text"), v.trim(), v.toLowerCase());
const Name = v.pipe(
  Word,
  v.regex(/^[a-z0-9_]+$/, "must be spelled as GitHub spells it, in letters and underscores"),
);
const numeric = (message: string): v.GenericSchema<unknown, number> =>
  v.pipe(
    v.union(
      [v.number(), v.pipe(v.string(), v.trim(), v.digits(message), v.transform(Number))],
      message,
    ),
    v.minValue(0, message),
  );
const Time = v.pipe(
  numeric("must be a time in epoch milliseconds"),
  v.maxValue(1e13, "must be in epoch milliseconds, and is too large for that"),
  v.check((at) => at < 1e9 || at >= 1e10, "must be in epoch milliseconds, and looks like seconds"),
  v.transform(Math.round),
);

const Line = v.pipe(
  v.object(
    {
      t: Time,
      event: Name,
      action: v.optional(unlessBlank(Name)),
      repo: v.pipe(Word, v.regex(REPOSITORY, "must be owner/name")),
      pr: v.optional(
        unlessBlank(
          v.pipe(
            numeric("must be a pull request's number"),
            v.integer("must be whole"),
            v.minValue(1, "must be 1 or more"),
            v.maxValue(MAX_NUMBER, "is too large"),
          ),
        ),
      ),
      sha: v.optional(unlessBlank(v.pipe(Word, v.regex(SHA, "must be a commit's hexadecimal id")))),
      startedAt: v.optional(unlessBlank(Time)),
      conclusion: v.optional(unlessBlank(Name)),
    },
    "is missing",
  ),
  v.check(
    (line) =>
      line.event === "push"
        ? line.sha !== undefined
        : line.pr !== undefined || (isCi(line) && line.sha !== undefined),
    "it needs pr, or for CI or a push, sha",
  ),
);

const LogLine = v.looseObject({
  at: v.string(),
  id: v.string(),
  key: v.optional(v.string(), ""),
  outcome: v.string(),
});
const DELIVERY = /\{\s*"type"\s*:\s*"delivery"/;

/**
 * Reads a trace, or the webhook's log with whatever Netlify puts around its lines. Events come back
 * in time order.
 */
export function parseTrace(text: string): TraceEvent[] {
  const lines = text.split(/\r\n?|\n/, MAX_LINES + 1);
  if (lines.length > MAX_LINES)
    throw new Error(`The input has more than ${MAX_LINES} lines. Give a shorter stretch of it.`);
  const read = DELIVERY.test(text) ? logReader() : readTraceLine;
  const events = lines.flatMap((line, index) => {
    try {
      return line.trim() ? read(line.trim()) : [];
    } catch (error) {
      if (!v.isValiError(error))
        throw new Error(
          `Line ${index + 1} is not a whole JSON object. Give one event a line, in UTF-8.`,
        );
      const [issue] = error.issues;
      throw new Error(
        `Line ${index + 1}: ${[v.getDotPath(issue), issue.message].filter(Boolean).join(" ")}.`,
      );
    }
  });
  return events.sort((a, b) => a.t - b.t);
}

function readTraceLine(line: string): TraceEvent[] {
  if (!line.startsWith("{")) throw new SyntaxError("not an object");
  return [v.parse(Line, JSON.parse(line))];
}

/** Pastes overlap and GitHub redelivers, so a delivery counts once. */
function logReader(): (line: string) => TraceEvent[] {
  const ids = new Set<string>();
  return (line) => {
    const start = line.search(DELIVERY);
    if (start < 0) return [];
    const { at, id, key, outcome, ...facts } = v.parse(
      LogLine,
      JSON.parse(line.slice(start, line.lastIndexOf("}") + 1)),
    );
    if (outcome !== "recorded" || (id && ids.has(id))) return [];
    ids.add(id);
    return key.split(" ").map((each) => {
      const [repo, pr] = each.replace(/@.*/, "").split("#");
      return v.parse(Line, { ...facts, t: Date.parse(at), repo, pr });
    });
  };
}
