import pMap from "p-map";
import { isClosed, isFeedOnlyMark, isSeen } from "../store/marks.ts";
import type { Listed, Store } from "../store/store.ts";
import { STORE_CONCURRENCY } from "./unseen.ts";

/** The marks that nobody will write again, and whose last write a committed ledger has folded. */
export const sweepable = (seen: Map<string, string>, listed: Listed[], now: number): string[] =>
  listed
    .filter((blob) => isClosed(blob.key, now) && (isFeedOnlyMark(blob.key) || isSeen(seen, blob)))
    .map(({ key }) => key);

/** Returns the keys that went. The rest are still listed for the next tick. */
export async function sweep(
  store: Store,
  keys: string[],
  isOver: () => boolean,
): Promise<string[]> {
  const swept: string[] = [];
  async function remove(key: string): Promise<void> {
    if (isOver()) return;
    await store.delete(key).then(
      () => swept.push(key),
      () => {},
    );
  }
  if (keys.length > 0) await pMap(keys, remove, { concurrency: STORE_CONCURRENCY });
  return swept;
}
