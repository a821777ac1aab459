import { foldFeed } from "../feed/rows.ts";
import { messageOf } from "../log.ts";
import { MAX_MARKS } from "../store/list-marks.ts";
import { isClosed } from "../store/marks.ts";
import { type Listing, UnreadableError } from "../store/store.ts";
import { update } from "../store/update.ts";
import { HOUR } from "../time.ts";
import type { Deadlines } from "./deadlines.ts";
import type { Site } from "./site.ts";
import { ledgerOf } from "./stored-ledger.ts";

export interface FeedUpdate {
  /** Waits for the feed, and says which of the marks that the ledger is done with may go. */
  release(spent: string[]): Promise<string[]>;
  unreadable: string[];
}

/** Folds a listing into the feed alongside the rest of a tick, so that no dispatch waits for it. */
export function updateFeed(
  site: Site,
  listing: Listing,
  gapAt: number | undefined,
  by: Deadlines,
): FeedUpdate {
  const { openStore, now, log } = site;
  const unreadable: string[] = [];
  const look = { listing, listedAt: by.start, afterGap: gapAt !== undefined };
  const folded = foldFeed(openStore(by.claim), look, now).catch((error) => {
    if (error instanceof UnreadableError) unreadable.push(error.message);
    else log({ type: "problem", error: `The feed was not updated. ${messageOf(error)}` });
  });

  const setGap = (to: number | undefined): Promise<unknown> =>
    update(openStore(by.sweep), ledgerOf(site), (ledger) => {
      // A gap that another tick has opened since is not ours to close.
      if (to === undefined && ledger.feedGapAt !== gapAt) return false;
      ledger.feedGapAt = to;
      return true;
    });

  async function release(spent: string[]): Promise<string[]> {
    if (await folded) {
      if (gapAt !== undefined) await setGap(undefined);
      return spent;
    }
    // Marks wait for a broken feed, but only for an hour, and not in numbers that slow the ticks.
    const crowded = listing.blobs.length >= MAX_MARKS;
    const overdue = spent.filter((key) => crowded || isClosed(key, by.start - HOUR));
    if (overdue.length > 0) await setGap(now());
    return overdue;
  }

  return { release, unreadable };
}
