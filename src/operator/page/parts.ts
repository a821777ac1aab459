import { html } from "hono/html";
import { type Key, repoOf, subjectOf } from "../../keys.ts";
import { figure } from "../../words.ts";

// `html` escapes every value that is not itself markup.

export type Markup = ReturnType<typeof html>;

/** A sentence, with what stands between backticks set as a command. */
export const prose = (text: string | null | undefined): (Markup | string)[] =>
  (text ?? "").split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

function pathOnGitHub(key: Key): string {
  const subject = subjectOf(key);
  if (subject.kind === "branch") return key;
  const page = subject.kind === "pull" ? `pull/${subject.number}` : `commit/${subject.sha}`;
  return `${repoOf(key)}/${page}`;
}

/** A key that links to its story, and to GitHub. */
export function keyLinks(key: Key, webUrl: string | null): Markup {
  const query = encodeURIComponent(key);
  const name = key.replace(/(@\w{7})\w+$/, "$1");
  const github = webUrl && html`<a class="out" href="${webUrl}/${pathOnGitHub(key)}">GitHub</a>`;
  return html`<b class="key"><a href="/?q=${query}" title="${key}">${name}</a>${github}</b>`;
}

export const runLink = (url: string | null): Markup | null =>
  url ? html` <a class="out" href="${url}">See the run</a>` : null;

export const row = (key: Markup, what: Markup, when: string): Markup =>
  html`<li>${key}<span>${what}</span><span>${when}</span></li>`;

/** A titled list, which says so when it is cut short. */
export function list(title: string, rows: Markup[], total: number, which: string): Markup | null {
  if (rows.length === 0) return null;
  const cut = total > rows.length ? `the ${which} ${rows.length} of ${figure(total)}` : "";
  return html`<h2>${title}${cut && html` <span class="dim">${cut}</span>`}</h2>
    <ul class="card">${rows}</ul>`;
}
