import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { bareEtag, type Condition, type Store } from "../store/store.ts";

const PROBE = { schema: v.object({ nonce: v.string() }) };
const RACERS = 4;

export interface ProbeResult {
  conditionalWrites: boolean;
  listsFreshWrites: boolean;
}

/** Tries, on a scratch key of the live store, the two things that the protocol takes on trust. */
export async function probeStore(store: Store): Promise<ProbeResult> {
  const prefix = `probe/${randomUUID()}`;
  const key = `${prefix}-scratch`;
  async function race(condition: Condition): Promise<string[]> {
    const write = (): Promise<string | undefined> =>
      store.write(key, PROBE, { nonce: randomUUID() }, condition);
    return (await Promise.all(Array.from({ length: RACERS }, write))).filter(
      (etag) => etag !== undefined,
    );
  }
  try {
    const created = await race({ onlyIfNew: true });
    const replaced = created[0] ? await race({ onlyIfMatch: created[0] }) : [];
    const [{ blobs }, current] = await Promise.all([store.list(prefix, 1), store.read(key, PROBE)]);
    return {
      conditionalWrites: created.length === 1 && replaced.length === 1,
      listsFreshWrites: blobs.some(
        (blob) => blob.key === key && bareEtag(blob.etag) === bareEtag(current?.etag ?? ""),
      ),
    };
  } finally {
    await store.delete(key);
  }
}
