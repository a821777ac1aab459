import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { bareEtag, type Condition, type Store } from "../store/store.ts";

const PROBE = { format: 1, schema: v.object({ nonce: v.string(), padding: v.string() }) };
const RACERS = 4;
/** Large enough to be compressed on its way back, as the ledger is, which can change its etag. */
const PADDING_BYTES = 200_000;

export interface ProbeResult {
  conditionalWrites: boolean;
  listsFreshWrites: boolean;
}

/** Tries, on a scratch key of the live store, the two things that the protocol takes on trust. */
export async function probeStore(store: Store): Promise<ProbeResult> {
  const prefix = `probe/${randomUUID()}`;
  const key = `${prefix}-scratch`;
  const padding = "x".repeat(PADDING_BYTES);
  async function hasOneWinner(condition: Condition): Promise<boolean> {
    const write = (): Promise<string | undefined> =>
      store.write(key, PROBE, { nonce: randomUUID(), padding }, condition);
    return (await Promise.all(Array.from({ length: RACERS }, write))).filter(Boolean).length === 1;
  }
  try {
    const created = await hasOneWinner({ onlyIfNew: true });
    // A tick's condition holds the etag of a read, so this one does too.
    const first = await store.read(key, PROBE);
    const replaced = first !== undefined && (await hasOneWinner({ onlyIfMatch: first.etag }));
    const [{ blobs }, current] = await Promise.all([
      store.list(prefix, () => true),
      store.read(key, PROBE),
    ]);
    const etag = bareEtag(current?.etag ?? "");
    return {
      conditionalWrites: created && replaced,
      listsFreshWrites: blobs.some((blob) => blob.key === key && bareEtag(blob.etag) === etag),
    };
  } finally {
    await store.delete(key);
  }
}
