import * as v from "valibot";
import { FORMAT, type Kind } from "../store/store.ts";

const Heartbeat = v.object({
  at: v.number(),
  ms: v.number(),
  folded: v.number(),
  dispatched: v.number(),
  failed: v.number(),
  swept: v.number(),
  /** The first few marks that could not be read. */
  unreadable: v.array(v.string()),
});

export type Heartbeat = v.InferOutput<typeof Heartbeat>;

/** Written blindly by every tick that ran in full. The format is in the key, so no other release's is overwritten. */
export const HEARTBEAT: Kind<Heartbeat> & { key: string } = {
  key: `heartbeat-${FORMAT}`,
  schema: Heartbeat,
};
