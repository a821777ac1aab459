import { scopeName } from "../keys.ts";
import { fromNow } from "../time.ts";
import type { Status } from "./status.ts";
import { resumeCommand } from "./waiting.ts";

export const FEED_ONLY = "This site serves the change feed, and dispatches nothing.";
const PAUSES_SHOWN = 5;

/** What an operator should know besides problems and warnings, on the page and in the terminal. */
export function noticesOf({ paused, counts, dryRun, feedOnly, complete }: Status): string[] {
  const more = (counts?.paused ?? 0) - PAUSES_SHOWN;
  return [
    ...paused
      .slice(0, PAUSES_SHOWN)
      .map((scope) => `Paused: ${scopeName(scope)}. Undo it with ${resumeCommand(scope)}.`),
    more > 0 && `${more} more are paused; \`debouncer status --json\` lists the first 50.`,
    dryRun && "DISPATCH_DRY_RUN is on, so no run is started.",
    feedOnly && FEED_ONLY,
    !counts && "What is waiting is unknown.",
    counts &&
      !complete &&
      !feedOnly &&
      "Events that no tick has seen could not all be read, so more may be waiting.",
  ].filter((notice) => typeof notice === "string");
}

export const waitingIn = ({ counts }: Status): number =>
  counts ? counts.pending + counts.held + counts.failing : 0;

/** With no counts the store could not be read, so there may have been a tick all the same. */
export const lastTickIn = ({ at, lastTick, counts }: Status): string =>
  lastTick ? fromNow(lastTick.at, Date.parse(at)) : counts ? "none" : "unknown";
