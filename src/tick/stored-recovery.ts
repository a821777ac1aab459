import * as v from "valibot";
import { Missed, noneMissed } from "../github/missed-deliveries.ts";
import type { VersionedDocument } from "../store/update.ts";

const Recovery = v.object({
  revision: v.string(),
  nextLookAt: v.number(),
  /** When a look last got its answers, and what stood in the way of the latest. */
  lookedAt: v.optional(v.number()),
  obstacle: v.optional(v.object({ pointsElsewhere: v.boolean(), error: v.string() })),
  /** On GitHub's clock: attempts before this are listed, or belong to one of the stretches. */
  listedToAt: v.number(),
  /** What is left to list, newest first: each from a cursor back to a time. */
  stretches: v.array(v.object({ cursor: v.optional(v.string()), backToAt: v.number() })),
  missed: Missed,
  /** A digest of the webhook's secrets. Tries under an earlier one do not count. */
  secrets: v.string(),
});

export type Recovery = v.InferOutput<typeof Recovery>;

export const RECOVERY: VersionedDocument<Recovery> = {
  key: "recovery",
  format: 1,
  schema: Recovery,
  empty: () => ({
    revision: "",
    nextLookAt: 0,
    listedToAt: 0,
    stretches: [],
    missed: noneMissed(),
    secrets: "",
  }),
};
