import type { Key } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { duration } from "../time.ts";
import type { DropReason } from "./entry.ts";
import { change, type Ledger } from "./ledger.ts";
import { ABANDONED_AFTER_MS } from "./next.ts";

export const DROP_REASONS: Record<DropReason, string> = {
  operator: "an operator dropped it",
  "not-allowed": "its repository is not in ALLOWED_REPOSITORIES",
  expired: `it could not be sent, and had no new event for ${duration(ABANDONED_AFTER_MS)}`,
  "own-run": "it is the suite of our own run",
  "bare-commit": "its commit has no known pull request, and DISPATCH_INPUTS sends no commit",
  "closed-draft": "it was closed as a draft, and IGNORE_DRAFTS is on",
};

/** Gives up what an entry waits with. Returns the line that tells the operator. */
export function dropEntry(ledger: Ledger, key: Key, reason: DropReason): LogLine {
  const id = ledger.entries.get(key)?.deliveryId;
  change(ledger, key, { type: "dropped", reason });
  return { type: "skip", key, id, dropped: reason, reason: DROP_REASONS[reason] };
}
