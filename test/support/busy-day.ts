import { HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { cleanUp } from "./cleanup.ts";
import { comment, push, shaOf, suite } from "./payloads.ts";
import { randomFrom, times } from "./random.ts";
import { TestSite } from "./site.ts";

/** The status page's HTML after a day of made-up traffic, with something in each of its lists. */
export async function pageAfterBusyDay(): Promise<string> {
  const site = new TestSite({ DEBOUNCE_WAIT_FOR_CHECKS: "true" });
  const random = randomFrom(8);
  for (const index of times(260)) {
    const at = (random() + random()) * 11.85 * HOUR;
    site.deliverAt(
      at,
      comment(100 + index, { repo: ["acme/widgets", "acme/api", "acme/docs"][index % 3] }),
    );
  }
  await site.runMinutes(23 * 60 + 45);

  site.github.suites.set(shaOf(412), [{ endsAt: Number.POSITIVE_INFINITY }]);
  site.fault = ({ kind, body }) =>
    kind === "dispatch" && body.includes('"87"') && { status: 502, message: "Server Error" };
  await site.deliverAll([
    suite(412),
    comment(87, { repo: "acme/api" }),
    comment(409),
    comment(31, { repo: "acme/docs" }),
  ]);
  await site.runMinutes(3);
  await site.deliver(push(415));
  await site.pass(MINUTE / 6 + SECOND);
  const { text } = await site.get("/");
  await cleanUp();
  return text;
}
