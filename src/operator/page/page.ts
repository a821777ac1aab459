import { html, raw } from "hono/html";
import { WEBHOOK_PATH } from "../../platform.ts";
import { RECENT_KEPT } from "../../queue/outcomes.ts";
import { duration, fromNow } from "../../time.ts";
import { figure } from "../../words.ts";
import { lastTickIn, noticesOf, waitingIn } from "../notices.ts";
import type { Status } from "../status.ts";
import type { WaitingRow } from "../waiting.ts";
import { renderSaving } from "./chart.ts";
import { keyLinks, list, type Markup, prose, row, runLink } from "./parts.ts";
import { MAX_QUERY_LENGTH, renderSearch, type Search } from "./search.ts";
import { STYLE } from "./style.ts";

/** The read-only status page. It does not reload itself, which would wipe a search being typed. */
export function renderPage(status: Status, search: Search | undefined): Markup {
  const { headline, feedOnly, recovery, webUrl } = status;
  const now = Date.parse(status.at);
  const content = search ? renderSearch(search, webUrl, now) : overview(status, now);
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <link rel="icon" href="data:,">
  <title>${headline} · Debouncer</title>
  <style>${raw(STYLE)}</style>
</head>
<body>
  ${header(status, search !== undefined)}
  <main>${feedOnly ? null : [searchBox(search?.query ?? ""), content]}</main>
  <footer class="dim">
    ${feedOnly || recovery?.state === "failing" ? null : prose(recovery?.reason)}
  </footer>
</body>
</html>`;
}

/** Above a search it leaves out the details, so that a phone shows what was found. */
function header(status: Status, isSearch: boolean): Markup {
  const { headline, healthy, problems, warnings } = status;
  const tone = !healthy ? "bad" : headline === "Healthy" ? "good" : "warn";
  const tick = lastTickIn(status);
  const troubles = [...problems, ...warnings].map(({ reason, detail }) => {
    const title = reason === `${headline}.` ? null : html`<b>${reason}</b>`;
    return html`<p>${title} ${isSearch ? null : prose(detail)}</p>`;
  });
  return html`<header class="card ${tone}">
    <h1>${headline}</h1>
    ${troubles}
    ${noticesOf(status).map((notice) => html`<p>${prose(notice)}</p>`)}
    <p class="dim">As of ${status.at.slice(11, 19)} UTC · last tick ${tick} ·
      <a href="/">${isSearch ? "Show everything" : "Reload"}</a></p>
  </header>`;
}

const searchBox = (query: string): Markup => html`<form action="/" role="search">
  <input type="search" name="q" value="${query}" maxlength="${MAX_QUERY_LENGTH}"
    autocapitalize="none" aria-label="A pull request, a repository, or its URL"
    placeholder="owner/repo#12 or URL">
  <button>Find</button>
</form>`;

const EMPTY = html`<h2>No events yet</h2>
  <div class="card">
    <p>Point a GitHub webhook at <code>${WEBHOOK_PATH}</code> on this site, then comment on a pull
      request and reload.</p>
    <p>If it does not show, <code>debouncer doctor</code> checks the set-up and names each fix.</p>
  </div>`;

function tiles({ counts, complete }: Status): Markup {
  const tile = (label: string, count: number | undefined, tone = ""): Markup => {
    const shown = count === undefined ? "?" : `${figure(count)}${complete ? "" : "+"}`;
    return html`<div class="${count ? tone : ""}"><dt>${label}</dt><dd>${shown}</dd></div>`;
  };
  return html`<dl class="counts">${tile("Pending", counts?.pending)}
    ${tile("Held", counts?.held, "warn")} ${tile("Failing", counts?.failing, "bad")}</dl>`;
}

function overview(status: Status, now: number): Markup {
  const { counts, complete, recent, day, week, webUrl } = status;
  if (!counts || !day || !week) return tiles(status);

  function waiting(title: string, state: WaitingRow["state"]): Markup | null {
    const rows = status[state].map((each) => waitingRow(each, webUrl, now));
    return list(title, rows, counts?.[state] ?? 0, "oldest");
  }
  const loops = status.loops.map(({ key, reason }) =>
    row(keyLinks(key, webUrl), html`${reason}`, ""),
  );
  const failedRuns = status.failedRuns.map(({ key, reason, run, at }) =>
    row(keyLinks(key, webUrl), html`${prose(reason)}${runLink(run)}`, fromNow(at, now)),
  );
  const sent = recent.map((each) => sentRow(each, webUrl, now));
  const owed = waitingIn(status);
  const hasCounted = week.deliveries + week.dispatches > 0;
  const charts = [
    renderSaving("day", day, status.hours, owed),
    renderSaving("week", week, status.days, owed),
  ];
  const isCut = recent.length === RECENT_KEPT;
  return html`${tiles(status)}
    ${hasCounted && html`<div class="charts">${charts}</div>`}
    ${complete && !hasCounted && recent.length + owed === 0 && EMPTY}
    ${waiting("Failing", "failing")}
    ${list("Runs that did not succeed", failedRuns, counts.failedRuns, "latest")}
    ${list("Probably looping", loops, counts.loops, "first")}
    ${waiting("Held", "held")}
    ${waiting("Pending", "pending")}
    ${list(isCut ? `The last ${RECENT_KEPT} dispatches` : "Recent dispatches", sent, 0, "")}`;
}

function waitingRow(waiting: WaitingRow, webUrl: string | null, now: number): Markup {
  const { key, reason, error, attempts, dueAt } = waiting;
  const detail = error && html`<samp>${attempts > 0 ? `Attempt ${attempts}: ` : ""}${error}</samp>`;
  const when = dueAt ? `due ${fromNow(dueAt, now)}` : "";
  return row(keyLinks(key, webUrl), html`${prose(reason)}${detail}`, when);
}

function sentRow(sent: Status["recent"][number], webUrl: string | null, now: number): Markup {
  const { key, at, why, waitedMs, run, dryRun, conclusion } = sent;
  const what = `${dryRun ? "Dry run" : "Dispatched"} after ${duration(waitedMs)} (${why})`;
  const end = conclusion ? `: ${conclusion}.` : ".";
  return row(keyLinks(key, webUrl), html`${what}${end}${runLink(run)}`, fromNow(at, now));
}
