import * as v from "valibot";
import type { Story } from "../operator/story.ts";
import { factsOf } from "../operator/story-facts.ts";
import { report, table } from "./output.ts";
import { Remote, type RemoteOptions, scopePath } from "./remote.ts";

export async function why(pull: string, options: RemoteOptions): Promise<void> {
  const path = `/api/pulls${scopePath(pull)}`;
  const story = await new Remote(options.url).ask<Story>("GET", path, { state: v.string() });
  const isBadNews = story.state === "failing" || story.state === "unknown";
  report(story, options, !isBadNews, () => describe(story));
}

function describe(story: Story): string[] {
  const { key, state, reason, lastRun } = story;
  const rows = factsOf(story, Date.now()).map(([name, fact]) => [
    "",
    name,
    name === "Last run" ? `${fact} ${lastRun?.url ?? ""}` : fact,
  ]);
  return [`${key}: ${state}. ${reason}`, ...table(rows)];
}
