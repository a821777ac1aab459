import { html } from "hono/html";
import { parseScope, subjectOf } from "../../keys.ts";
import { messageOf } from "../../log.ts";
import type { Site } from "../../tick/site.ts";
import { fromNow } from "../../time.ts";
import { type Found, findStories, type Story } from "../story.ts";
import { factsOf } from "../story-facts.ts";
import { keyLinks, list, type Markup, prose, row, runLink } from "./parts.ts";

export const MAX_QUERY_LENGTH = 400;

export interface Search {
  query: string;
  /** What was found, or a sentence on why nothing could be. */
  result: Found | string;
}

export async function search(site: Site, typed: string | undefined): Promise<Search | undefined> {
  const query = typed?.trim().slice(0, MAX_QUERY_LENGTH);
  if (!query) return undefined;
  // Any other page of a repository on GitHub finds that repository.
  const key = parseScope(query) ?? parseScope(/^https?:\/(\/[^/?#]+){3}/.exec(query)?.[0] ?? "");
  if (!key) return { query, result: "Write `owner/repo#12`, `owner/repo`, or the URL of either." };
  const result = await findStories(site, key).catch(
    (error) => `Nothing is known, because the store could not be read. ${messageOf(error)}`,
  );
  return { query, result };
}

export function renderSearch({ result }: Search, webUrl: string | null, now: number): Markup {
  if (typeof result === "string") return html`<p class="card">${prose(result)}</p>`;
  const { story, others, otherCount } = result;
  const isBranch = subjectOf(story.key).kind === "branch";
  const item = ({ key, state, reason, lastEvent, lastRun }: Story): Markup =>
    row(
      keyLinks(key, webUrl),
      html`<em>${state}</em> ${prose(reason)}${runLink(lastRun?.url ?? null)}`,
      lastEvent ? fromNow(lastEvent.at, now) : "",
    );
  const none = isBranch && otherCount === 0 && "None of its pull requests has had an event lately.";
  const isWorthTelling = !isBranch || story.state !== "unknown" || otherCount === 0;
  return html`${isWorthTelling && renderStory(story, webUrl, now, none)}
    ${list(`In ${story.key}`, others.map(item), otherCount, "first")}`;
}

function renderStory(
  story: Story,
  webUrl: string | null,
  now: number,
  note: string | false,
): Markup {
  const link = runLink(story.lastRun?.url ?? null);
  const facts = factsOf(story, now).map(
    ([name, fact]) => html`<dt>${name}</dt><dd>${prose(fact)}${name === "Last run" && link}</dd>`,
  );
  return html`<section class="card story">
    <h2>${keyLinks(story.key, webUrl)}</h2>
    <p><em>${story.state}</em> ${prose(story.reason)} ${note}</p>
    <dl>${facts}</dl>
  </section>`;
}
