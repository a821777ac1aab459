import type { Key } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { dropEntry } from "./drop.ts";
import type { PendingEntry } from "./entry.ts";
import type { Gates } from "./gates.ts";
import { change } from "./ledger.ts";
import { next, type Step } from "./next.ts";
import { inOrder } from "./order.ts";

/** Twice as many single dispatches as any minute may send. */
const MAX_PLANNED = 2000;

export interface Plan {
  /** The entries that need a request to GitHub now, in order. */
  keys: Key[];
  /** A line for each entry that was dropped. */
  lines: LogLine[];
  /** Whether any entry has changed. */
  changed: boolean;
}

/** Nothing of the entry's own holds it back: only time, or GitHub's limits. */
const isDue = (step: Step): boolean =>
  step.do !== "wait" || ["tick", "rate-limit", "look-up"].includes(step.reason);

/** Goes through what is pending: drops what is not to be sent, and notes since when it is due. */
export function plan(gates: Gates, now: number): Plan {
  const { ledger, settings } = gates;
  const wanted: [Key, PendingEntry][] = [];
  const lines: LogLine[] = [];
  let noted = false;
  for (const [key, entry] of ledger.entries.pending) {
    const step = next(key, entry, gates, now);
    if (step.do === "drop") {
      lines.push(dropEntry(ledger, key, step.reason));
      continue;
    }
    if (step.do !== "wait") wanted.push([key, entry]);
    // A new event restarts the quiet period, and makes a late refresh no less late.
    else if (step.reason === "quiet") continue;
    if (isDue(step) === (entry.wait.dueSinceAt !== undefined)) continue;
    change(ledger, key, { type: "found-due", sinceAt: isDue(step) ? now : undefined });
    noted = true;
  }
  const keys = inOrder(ledger, wanted, now).slice(0, settings?.batch ? undefined : MAX_PLANNED);
  return { keys, lines, changed: noted || lines.length > 0 };
}
