import { html } from "hono/html";
import { figure } from "../../words.ts";
import { describeSaving, type Totals } from "../saving.ts";
import type { Markup } from "./parts.ts";

/** Runs in front of deliveries. It is drawn in HTML, so that its text keeps its size on a phone. */
export function renderSaving(
  period: "day" | "week",
  totals: Totals,
  parts: Totals[],
  waiting: number,
): Markup {
  const most = Math.max(
    1,
    ...parts.flatMap(({ deliveries, dispatches }) => [deliveries, dispatches]),
  );
  const height = (count: number): string => `height:${((100 * count) / most).toFixed(1)}%`;
  const bar = ({ at, deliveries, dispatches }: Totals): Markup => {
    const title = `From ${at.slice(5, 16).replace("T", " ")} UTC: ${deliveries} in, ${dispatches} out`;
    const [into, out] = [deliveries, dispatches].map((count) => count > 0 && height(count));
    return html`<span title="${title}">${into && html`<i style="${into}"></i>`}${out && html`<i class="runs" style="${out}"></i>`}</span>`;
  };
  const [unit, start] = period === "day" ? ["an hour", "24 h ago"] : ["a day", "7 days ago"];
  return html`<figure>
    <figcaption>${describeSaving(period, totals, waiting)}</figcaption>
    <div class="bars" role="img" aria-label="Deliveries and runs ${unit}">${parts.map(bar)}</div>
    <div class="axis dim"><span>${start}</span><span>now</span></div>
    <p class="legend dim"><i></i>Deliveries <i class="runs"></i>Runs · peak ${figure(most)} ${unit}</p>
  </figure>`;
}
