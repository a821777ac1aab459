import { randomUUID } from "node:crypto";
import * as v from "valibot";
import type { DocumentType, Store } from "../store/store.ts";
import { isInForce } from "./claim.ts";

// The gate keeps many deliveries from making many ticks. It only saves work: the ledger's lease is
// what keeps two ticks apart, so nothing is lost if the gate fails or two wakes pass it.

const KEY = "gate-1";
const Gate = v.object({ id: v.string(), untilAt: v.number() });
const GATE: DocumentType<v.InferOutput<typeof Gate>> = { format: 1, schema: Gate };

/** Returns whether we hold the gate. One that a killed wake left behind is taken over. */
export async function takeGate(store: Store, untilAt: number, now: () => number): Promise<boolean> {
  const ours = { id: randomUUID(), untilAt };
  if (await store.write(KEY, GATE, ours, { onlyIfNew: true })) return true;
  const theirs = await store.read(KEY, GATE);
  // Whoever has just let it go is now looking for new marks, and will find ours.
  if (!theirs) return false;
  if (theirs.value.id === ours.id) return true;
  if (isInForce(theirs.value, now())) return false;
  return (await store.write(KEY, GATE, ours, { onlyIfMatch: theirs.etag })) !== undefined;
}

export const releaseGate = (store: Store): Promise<void> => store.delete(KEY).catch(() => {});
