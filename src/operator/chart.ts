import { html } from "hono/html";
import { duration } from "../time.ts";
import type { Status } from "./status.ts";

export type Markup = ReturnType<typeof html>;

/** One bar an hour. It is drawn in HTML, so that its text keeps its size on a phone. */
function bars(
  title: string,
  hours: Status["hours"],
  values: number[],
  format: (value: number) => string,
): Markup {
  const most = Math.max(...values, 1);
  const summary = `${title}, at most ${format(most)}`;
  return html`<figure>
    <figcaption>${title} <span class="dim">peak ${format(most)}</span></figcaption>
    <div class="bars" role="img" aria-label="${summary}">
      ${values.map(
        (value, index) =>
          html`<i style="height:${((100 * value) / most).toFixed(1)}%" title="${hours[index]?.at.slice(11, 16)} UTC: ${format(value)}"></i>`,
      )}
    </div>
    <div class="axis dim"><span>${hours[0]?.at.slice(11, 16)}</span><span>${hours[12]?.at.slice(11, 16)} UTC</span><span>now</span></div>
  </figure>`;
}

export function renderChart(hours: Status["hours"]): Markup {
  const dispatches = hours.map((hour) => hour.dispatches);
  const delays = hours.map((hour) => hour.meanWaitMs ?? 0);
  return html`<div class="charts">
    ${bars("Dispatches an hour", hours, dispatches, String)} ${bars("Mean delay", hours, delays, duration)}
  </div>`;
}
