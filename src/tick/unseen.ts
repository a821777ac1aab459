import pMap from "p-map";
import type { SiteSettings } from "../config/site-settings.ts";
import { messageOf } from "../log.ts";
import type { Ledger } from "../queue/ledger.ts";
import {
  isFeedOnlyMark,
  isSeen,
  MARK,
  type Mark,
  parseMarkKey,
  UNSCREENED,
  windowOf,
} from "../store/marks.ts";
import { bareEtag, type Listed, type Store, UnreadableError } from "../store/store.ts";

export const STORE_CONCURRENCY = 128;

export interface Unseen {
  marks: Mark[];
  /** Marks that no retry will read. */
  unreadable: string[];
  /** Why some other read failed. Its mark waits for the next tick. */
  fault?: string;
}

/** The listed marks that have changed since the ledger last saw them, newest windows first. */
export function changedMarks(
  ledger: Ledger,
  listed: Listed[],
  { events }: Pick<SiteSettings, "events">,
): Listed[] {
  // These keep until DISPATCH_EVENTS is mended and can say whether they count.
  const mustKeep = (key: string): boolean =>
    !events && parseMarkKey(key)?.variant?.startsWith(UNSCREENED) === true;
  return listed
    .filter(
      (blob) => !isSeen(ledger.seen, blob) && !isFeedOnlyMark(blob.key) && !mustKeep(blob.key),
    )
    .sort((a, b) => windowOf(b.key) - windowOf(a.key));
}

/** Reads marks in the order given, and starts no more once `isOver` says so. */
export async function readMarks(
  store: Store,
  { seen }: Ledger,
  changed: Listed[],
  isOver: () => boolean,
): Promise<Unseen> {
  const unseen: Unseen = { marks: [], unreadable: [] };

  async function read({ key }: Listed): Promise<void> {
    if (isOver()) return;
    try {
      const name = parseMarkKey(key);
      if (!name) throw new UnreadableError(key, "is not named as a mark");
      const stored = await store.read(key, MARK);
      // A lagging listing shows marks that are gone, and etags older than the one we have seen.
      if (!stored || isSeen(seen, { key, etag: stored.etag })) return;
      const etag = bareEtag(stored.etag);
      unseen.marks.push({ key, name, body: stored.value, etag, replaces: seen.get(key) });
    } catch (error) {
      if (error instanceof UnreadableError) unseen.unreadable.push(error.message);
      else unseen.fault = messageOf(error);
    }
  }

  if (changed.length > 0) await pMap(changed, read, { concurrency: STORE_CONCURRENCY });
  return unseen;
}
