import { readIntakeSettings } from "../../src/config/intake.ts";
import { parsePayload } from "../../src/intake/payload.ts";
import { planDelivery } from "../../src/intake/plan.ts";
import { MARK } from "../../src/store/marks.ts";

/** Writes the marks that the webhook would, for more events than could be delivered in time. */
export function plant(site, events, timeOf = (_index) => Date.now()) {
  const settings = readIntakeSettings(process.env);
  for (const [index, { name, payload }] of events.entries()) {
    const delivery = {
      id: crypto.randomUUID(),
      event: name,
      payload: parsePayload(payload),
      at: timeOf(index),
    };
    for (const { key, body } of planDelivery(delivery, settings).marks) {
      site.blobs.put(key, JSON.stringify({ format: MARK.format, ...body }));
    }
  }
}
