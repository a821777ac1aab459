import type { TraceEvent } from "../src/simulator/event.ts";
import { MINUTE, SECOND } from "../src/time.ts";
import { shaOf } from "../test/support/payloads.ts";
import { randomFrom, times } from "../test/support/random.ts";

const SUITES_PER_PUSH = 17;
const BURST = { events: 53, ms: 77 * SECOND };

/**
 * Seeded traffic of a busy organisation. Each push has 17 suites, which take from 10 s to 25
 * minutes, and 4% of which fail. Comments bring the suites' share to 82%. One push in ten is a
 * burst: 53 events in 77 s.
 */
export function generateTrace(seed: number, count: number, meanGapMs = 4 * MINUTE): TraceEvent[] {
  const random = randomFrom(seed);
  const below = (limit: number): number => Math.floor(random() * limit);
  const events: TraceEvent[] = [];
  let at = Date.parse("2027-03-01T00:00:00Z");

  for (let push = 0; events.length < count; push += 1) {
    at += Math.round(-meanGapMs * Math.log(random()));
    const number = 1 + Math.floor(push / 3) + below(40);
    const pull = { repo: `acme/repo-${number % 5}`, pr: number };
    const sha = shaOf(seed, push);
    const suite = (afterMs: number): TraceEvent => {
      const conclusion = random() < 0.04 ? "failure" : "success";
      return {
        ...pull,
        t: at + Math.round(afterMs),
        event: "check_suite",
        action: "completed",
        sha,
        startedAt: at,
        conclusion,
      };
    };
    const remark = (afterMs: number): TraceEvent => ({
      ...pull,
      t: at + Math.round(afterMs),
      event: "issue_comment",
      action: "created",
    });

    events.push({ ...pull, t: at, event: "pull_request", action: "synchronize", sha });
    if (random() < 0.1) {
      events.push(
        ...times(BURST.events - 1).map((index) =>
          (index % 6 === 0 ? remark : suite)(((index + 1) * BURST.ms) / (BURST.events - 1)),
        ),
      );
      continue;
    }
    events.push(...times(SUITES_PER_PUSH).map(() => suite(10 * SECOND * 150 ** random())));
    // A review's comments come together, some time after the push.
    const reviewAfterMs = random() * 120 * MINUTE;
    events.push(
      ...times(below(6) + Number(random() < 0.25)).map(() =>
        remark(reviewAfterMs + random() * 3 * MINUTE),
      ),
    );
  }
  return events.slice(0, count).sort((a, b) => a.t - b.t);
}

export const traceText = (events: TraceEvent[]): string =>
  `${events.map((event) => JSON.stringify(event)).join("\n")}\n`;
