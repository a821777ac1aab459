import { randomUUID } from "node:crypto";
import type { DocumentType, Store } from "./store.ts";

/** A document that several functions change, and so only by conditional writes. */
export interface VersionedDocument<T extends { revision: string }> extends DocumentType<T> {
  key: string;
  empty: () => T;
}

/** With no etag, the document has not been stored yet. */
export interface Snapshot<T> {
  value: T;
  etag?: string;
}

const MAX_ATTEMPTS = 8;

export async function load<T extends { revision: string }>(
  store: Store,
  document: VersionedDocument<T>,
): Promise<Snapshot<T>> {
  return (await store.read(document.key, document)) ?? { value: document.empty() };
}

/**
 * Applies `change` in place and commits it. When another writer got in first, `change` runs again
 * on what that writer stored. It returns false to write nothing.
 */
export async function update<T extends { revision: string }>(
  store: Store,
  document: VersionedDocument<T>,
  change: (value: T) => boolean,
  known?: Snapshot<T>,
): Promise<Snapshot<T>> {
  let current = known ?? (await load(store, document));
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt += 1) {
    const { value, etag } = current;
    if (!change(value)) return current;
    // Etags are content hashes; a fresh revision keeps two writes from ever sharing one.
    value.revision = randomUUID();
    const written = await store.write(
      document.key,
      document,
      value,
      etag ? { onlyIfMatch: etag } : { onlyIfNew: true },
    );
    if (written) return { value, etag: written };
    current = await load(store, document);
    // A write that landed but was answered 5xx loses to itself on the retry.
    if (current.value.revision === value.revision) return current;
  }
  throw new Error(
    `Other writers changed "${document.key}" ${MAX_ATTEMPTS} times in a row. Try again.`,
  );
}
