import type { DocumentType, Listing, Metadata, Store, Stored } from "../store/store.ts";

/**
 * A store for one caller at a time. It keeps documents as objects, so that a tick costs
 * microseconds.
 */
export class MemoryStore implements Store {
  readonly #blobs = new Map<string, Stored<unknown> & { key: string }>();
  #writes = 0;

  async read<T>(key: string, kind: DocumentType<T>): Promise<Stored<T> | undefined> {
    return this.get(key, kind);
  }

  get<T>(key: string, _type: DocumentType<T>): Stored<T> | undefined {
    // A key is only ever read as the type that it was written as.
    return this.#blobs.get(key) as Stored<T> | undefined;
  }

  /** Metadata only saves a download, and here there is none. */
  async readMetadata(): Promise<Metadata> {
    return {};
  }

  async write<T>(key: string, _type: DocumentType<T>, value: T): Promise<string> {
    return this.put(key, value);
  }

  put(key: string, value: unknown): string {
    this.#writes += 1;
    const etag = String(this.#writes);
    this.#blobs.set(key, { key, value, etag });
    return etag;
  }

  async list(prefix: string): Promise<Listing> {
    const blobs: Listing["blobs"] = [];
    for (const blob of this.#blobs.values()) if (blob.key.startsWith(prefix)) blobs.push(blob);
    return { blobs, complete: true };
  }

  async delete(key: string): Promise<void> {
    this.#blobs.delete(key);
  }
}
