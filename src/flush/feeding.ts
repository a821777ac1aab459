import { foldFeed } from "../feed/rows.ts";
import { messageOf } from "../log.ts";
import { isClosed } from "../store/marks.ts";
import type { Listing, Store } from "../store/store.ts";
import { update } from "../store/update.ts";
import { HOUR } from "../time.ts";
import { LEDGER } from "./ledger.ts";
import type { Site } from "./site.ts";

const MAX_MARKS_KEPT = 5000;

/**
 * Folds a listing into the feed alongside the rest of a tick, so that no dispatch waits for it. The function that it
 * returns does wait, and then says which of the marks that the ledger is done with may be swept.
 */
export function startFeedFold(
  { openStore, now, log }: Site,
  listing: Listing,
  gapAt: number | undefined,
  deadlineAt: number,
  listedAt: number,
): (spent: string[], store: Store) => Promise<string[]> {
  const folded = foldFeed(
    openStore(deadlineAt),
    { listing, listedAt, afterGap: gapAt !== undefined },
    now,
  ).catch((error) =>
    log({ type: "problem", error: `The feed was not updated. ${messageOf(error)}` }),
  );

  return async (spent, store) => {
    const setGap = (to: number | undefined): Promise<unknown> =>
      update(store, LEDGER, (ledger) => {
        // A gap that another tick has opened since is not ours to close.
        if (to === undefined && ledger.feedGapAt !== gapAt) return false;
        ledger.feedGapAt = to;
        return true;
      });

    if (await folded) {
      if (gapAt !== undefined) await setGap(undefined);
      return spent;
    }
    // Marks wait for a broken feed, but only for an hour, and not in numbers that would slow the ticks.
    const crowded = listing.blobs.length > MAX_MARKS_KEPT;
    const overdue = spent.filter((key) => crowded || isClosed(key, listedAt - HOUR));
    if (overdue.length > 0) await setGap(now());
    return overdue;
  };
}
