import type { Key } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { dropEntry } from "./drop.ts";
import type { PendingEntry } from "./entry.ts";
import type { Gates } from "./gates.ts";
import { next } from "./next.ts";
import { inOrder } from "./order.ts";

export interface Plan {
  /** The entries that need a request to GitHub now, in order. */
  keys: Key[];
  /** A line for each entry that was dropped. */
  lines: LogLine[];
}

/** Goes through what is pending, and drops what is not to be sent. */
export function plan(gates: Gates, now: number): Plan {
  const { ledger } = gates;
  const due: [Key, PendingEntry][] = [];
  const lines: LogLine[] = [];
  for (const [key, entry] of ledger.entries.pending) {
    const step = next(key, entry, gates, now);
    if (step.do === "drop") lines.push(dropEntry(ledger, key, step.reason));
    else if (step.do !== "wait") due.push([key, entry]);
  }
  return { keys: inOrder(ledger, due, now), lines };
}
