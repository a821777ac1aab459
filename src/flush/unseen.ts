import { messageOf } from "../log.ts";
import { sideBySide } from "../side-by-side.ts";
import { isSeen, MARK, type MarkBody, type MarkName, parseMarkKey } from "../store/marks.ts";
import { bareEtag, type Listed, type Store, UnreadableError } from "../store/store.ts";
import type { Ledger } from "./ledger.ts";

export const STORE_CONCURRENCY = 64;

export interface Mark {
  key: string;
  name: MarkName;
  body: MarkBody;
  etag: string;
  /** What the ledger had seen of this mark when we chose to read it. */
  replaces: string | undefined;
}

export interface Unseen {
  marks: Mark[];
  /** Marks that no retry will read. */
  unreadable: string[];
  /** Why some other read failed. Its mark waits for the next tick. */
  fault?: string;
}

export const isFeedOnlyMark = (key: string): boolean => key.endsWith(".none");

/** Reads up to `limit` of the listed marks that have changed since the ledger last saw them. */
export async function readUnseen(
  store: Store,
  ledger: Ledger,
  listed: Listed[],
  limit: number,
): Promise<Unseen> {
  const unseen: Unseen = { marks: [], unreadable: [] };
  const changed = listed
    .filter((blob) => !isFeedOnlyMark(blob.key) && !isSeen(ledger.seen, blob))
    .slice(0, limit);

  async function read({ key }: Listed): Promise<void> {
    try {
      const name = parseMarkKey(key);
      if (!name) throw new UnreadableError(key, "is not named as a mark");
      const stored = await store.read(key, MARK);
      // A lagging listing shows marks that are gone, and etags older than the one that we have seen.
      if (!stored || isSeen(ledger.seen, { key, etag: stored.etag })) return;
      unseen.marks.push({
        key,
        name,
        body: stored.value,
        etag: bareEtag(stored.etag),
        replaces: ledger.seen.get(key),
      });
    } catch (error) {
      if (error instanceof UnreadableError) unseen.unreadable.push(error.message);
      else unseen.fault = messageOf(error);
    }
  }

  await sideBySide(changed, STORE_CONCURRENCY, read);
  return unseen;
}
