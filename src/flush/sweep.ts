import { sideBySide } from "../side-by-side.ts";
import { isClosed, isSeen } from "../store/marks.ts";
import type { Listed, Store } from "../store/store.ts";
import type { Ledger } from "./ledger.ts";
import { isFeedOnlyMark, STORE_CONCURRENCY } from "./unseen.ts";

const MAX_DELETES = 10_000;

/** The marks that nobody will write again, and whose last write a committed ledger has folded in. */
export const sweepable = (committed: Ledger, listed: Listed[], now: number): string[] =>
  listed
    .filter(
      (blob) =>
        isClosed(blob.key, now) && (isFeedOnlyMark(blob.key) || isSeen(committed.seen, blob)),
    )
    .slice(0, MAX_DELETES)
    .map(({ key }) => key);

/** Returns how many went. The rest are still listed for the next tick. */
export async function sweep(store: Store, keys: string[]): Promise<number> {
  let swept = 0;
  await sideBySide(keys, STORE_CONCURRENCY, (key) =>
    store.delete(key).then(
      () => {
        swept += 1;
      },
      () => {},
    ),
  );
  return swept;
}
