import { html, raw } from "hono/html";
import { EVERYTHING, scopeName } from "../keys.ts";
import { duration, fromNow } from "../time.ts";
import { type Markup, renderChart } from "./chart.ts";
import type { Status } from "./status.ts";
import { STYLE } from "./style.ts";
import type { WaitingRow } from "./waiting.ts";

const RECENT_SHOWN = 15;

/** The read-only status page. `html` escapes every value that is not itself markup. */
export function renderPage(status: Status): Markup {
  const { counts, recent, hours } = status;
  const now = Date.parse(status.at);
  const [tone, headline] = verdictOf(status);
  const isEmpty =
    status.healthy && recent.length + counts.pending + counts.held + counts.failing === 0;
  const tile = (label: string, count: number, toneIfAny = ""): Markup =>
    html`<div class="${count > 0 ? toneIfAny : ""}"><dt>${label}</dt><dd>${count}</dd></div>`;
  const waiting = (title: string, rows: WaitingRow[], total: number): Markup | "" =>
    list(
      title,
      total,
      rows.map((row) => waitingItem(row, now)),
    );

  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <meta http-equiv="refresh" content="60">
  <link rel="icon" href="data:,">
  <title>${headline} · Debouncer</title>
  <style>${raw(STYLE)}</style>
</head>
<body>
  <header class="card ${tone}">
    <h1>${headline}</h1>
    ${status.problems.map(({ reason, detail }) => html`<p><b>${reason}</b> ${detail}</p>`)}
    ${status.paused.length > 0 ? html`<p>Paused: ${status.paused.map(scopeName).join(", ")}. Undo it with <code>debouncer resume</code>.</p>` : ""}
    ${status.dryRun ? html`<p>DISPATCH_DRY_RUN is on, so no run is started.</p>` : ""}
    <p class="dim">GitHub webhook debouncer · ${status.lastTick ? `last tick ${fromNow(status.lastTick.at, now)}` : "no tick yet"}</p>
  </header>
  <main>
    <dl class="counts">${tile("Pending", counts.pending)} ${tile("Held", counts.held, "warn")} ${tile("Failing", counts.failing, "bad")}</dl>
    ${hours.some(({ dispatches }) => dispatches > 0) ? renderChart(hours) : ""}
    ${isEmpty ? EMPTY : ""}
    ${waiting("Failing", status.failing, counts.failing)}
    ${list(
      "Probably looping",
      status.loops.length,
      status.loops.map(({ key, reason }) => item(key, reason, "")),
    )}
    ${waiting("Held", status.held, counts.held)}
    ${waiting("Pending", status.pending, counts.pending)}
    ${list(
      "Recent dispatches",
      0,
      recent.slice(0, RECENT_SHOWN).map((sent) => sentItem(sent, now)),
    )}
  </main>
</body>
</html>`;
}

const EMPTY = html`<h2>No events yet</h2>
  <div class="card">
    <p>Point a GitHub webhook at <code>/.netlify/functions/github-webhook</code> on this site, then comment on a pull request. It shows up here at once.</p>
    <p>If it does not, <code>debouncer doctor</code> checks the set-up and names each fix.</p>
  </div>`;

function verdictOf({ healthy, paused, counts }: Status): [tone: string, headline: string] {
  if (!healthy) return ["bad", "Needs attention"];
  if (paused.includes(EVERYTHING)) return ["warn", "Paused"];
  return counts.failing > 0 ? ["warn", "Retrying"] : ["good", "Healthy"];
}

function list(title: string, total: number, items: Markup[]): Markup | "" {
  if (items.length === 0) return "";
  const cut =
    total > items.length
      ? html` <span class="dim">the oldest ${items.length} of ${total}</span>`
      : "";
  return html`<h2>${title}${cut}</h2><ul class="card">${items}</ul>`;
}

const item = (key: string, what: Markup | string, when: string): Markup =>
  html`<li><b>${key.replace(/(@\w{7})\w+$/, "$1")}</b><span>${what}</span><span>${when}</span></li>`;

function waitingItem({ key, reason, error, attempts, dueAt }: WaitingRow, now: number): Markup {
  const detail = error
    ? html`<code>${attempts > 0 ? `Attempt ${attempts}: ` : ""}${error}</code>`
    : "";
  return item(key, html`${reason}${detail}`, dueAt ? `due ${fromNow(dueAt, now)}` : "");
}

function sentItem(
  { key, at, why, waitedMs, run, dryRun }: Status["recent"][number],
  now: number,
): Markup {
  const link = run ? html` · <a href="${run}">see the run</a>` : "";
  return item(
    key,
    html`${dryRun ? "Dry run" : "Dispatched"} after ${duration(waitedMs)} (${why})${link}`,
    fromNow(at, now),
  );
}
