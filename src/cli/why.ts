import * as v from "valibot";
import type { Story } from "../operator/story.ts";
import { fromNow } from "../time.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions, scopePath } from "./remote.ts";

export async function why(pull: string, options: RemoteOptions): Promise<void> {
  const path = scopePath(pull);
  if (path.split("/").length < 4)
    throw new Error(`"${pull}" names no pull request. Write owner/repo#12, or give its URL.`);
  const story = await new Remote(options.url).ask<Story>("GET", `/api/pulls${path}`, {
    state: v.string(),
  });
  report(story, options, story.state !== "failing" && story.state !== "unknown", () =>
    describe(story),
  );
}

function describe({
  key,
  state,
  reason,
  dueAt,
  attempts,
  error,
  lastEvent,
  lastRun,
}: Story): string[] {
  const ago = (time: string): string => fromNow(time, Date.now());
  const facts = {
    "Last event":
      lastEvent &&
      `${lastEvent.event}, ${ago(lastEvent.at)}, delivery ${lastEvent.deliveryId}${lastEvent.seenByTick ? "" : " (no tick has seen it yet)"}`,
    Due: dueAt && ago(dueAt),
    Attempts: attempts,
    Error: error,
    "Last run":
      lastRun &&
      `dispatched ${ago(lastRun.dispatchedAt)}; ${lastRun.conclusion ?? lastRun.status} ${lastRun.url ?? ""}`,
  };
  const rows = Object.entries(facts).flatMap(([name, fact]) =>
    fact ? [["", name, String(fact)]] : [],
  );
  return [`${key}: ${state}. ${reason}`, ...table(rows)];
}
