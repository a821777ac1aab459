import { FEED } from "../feed/rows.ts";
import { fold } from "../flush/fold.ts";
import { HEARTBEAT, type Heartbeat } from "../flush/heartbeat.ts";
import { LEDGER, type Ledger } from "../flush/ledger.ts";
import type { Site } from "../flush/site.ts";
import { readUnseen } from "../flush/unseen.ts";
import { messageOf } from "../log.ts";
import { type Listed, type Store, UnreadableError } from "../store/store.ts";
import { load } from "../store/update.ts";
import { SECOND } from "../time.ts";

const ANSWER_WITHIN_MS = 8 * SECOND;

export const openStoreOf = (site: Site): Store => site.openStore(site.now() + ANSWER_WITHIN_MS);

/** The stored state, as far as it can be read. An operator needs an answer most when it cannot. */
export interface View {
  ledger: Ledger;
  heartbeat: Heartbeat | undefined;
  faults: { unreadable: boolean; message: string }[];
}

export async function readView(site: Site): Promise<View> {
  const faults: View["faults"] = [];
  async function attempt<T>(
    read: (store: Store) => Promise<{ value: T } | undefined>,
  ): Promise<T | undefined> {
    try {
      return (await read(openStoreOf(site)))?.value;
    } catch (error) {
      faults.push({ unreadable: error instanceof UnreadableError, message: messageOf(error) });
      return undefined;
    }
  }
  const [ledger, heartbeat] = await Promise.all([
    attempt((store) => load(store, LEDGER)),
    attempt((store) => store.read(HEARTBEAT.key, HEARTBEAT)),
    site.settings.feed && attempt((store) => load(store, FEED)),
  ]);
  return { ledger: ledger ?? LEDGER.empty(), heartbeat, faults };
}

/** Folds events that no tick has seen into a ledger that is never written back. */
export async function previewFold(
  site: Site,
  ledger: Ledger,
  listed: Listed[],
  limit: number,
): Promise<void> {
  const { marks, fault } = await readUnseen(openStoreOf(site), ledger, listed, limit);
  if (fault) throw new Error(fault);
  fold(ledger, marks, site.settings, site.now());
}
