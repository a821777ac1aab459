import { getStore } from "@netlify/blobs";
import * as v from "valibot";
import type { Platform } from "../platform.ts";
import { retryingFetch } from "./retry.ts";
import { FORMAT, type Kind, type Listed, type OpenStore, UnreadableError } from "./store.ts";

const Envelope = v.pipe(v.string(), v.parseJson(), v.looseObject({ format: v.number() }));

/** The site's store in Netlify Blobs. Every document is JSON and carries its format. */
export function netlifyBlobs(platform: Platform): OpenStore {
  return (deadlineAt) => {
    const fetch = retryingFetch(platform, deadlineAt);
    const blobs = getStore({ name: "debouncer", consistency: "strong", fetch, ...platform.blobs });
    return {
      async read(key, kind) {
        const found = await blobs.getWithMetadata(key, { type: "text" });
        if (!found) return undefined;
        // The client drops a condition whose etag is empty, and would then write blindly.
        if (!found.etag) throw new Error(`Netlify Blobs gave no etag for "${key}".`);
        return { value: decode(key, kind, found.data), etag: found.etag };
      },

      async readMetadata(key) {
        return (await blobs.getMetadata(key))?.metadata;
      },

      async write(key, kind, value, condition) {
        const metadata = kind.metadata?.(value);
        return (await blobs.setJSON(key, { format: FORMAT, ...value }, { metadata, ...condition }))
          .etag;
      },

      async list(prefix, maxPages) {
        const pages: Listed[][] = [];
        try {
          for await (const page of blobs.list({ prefix, paginate: true })) {
            if (pages.push(page.blobs) === maxPages)
              return { blobs: pages.flat(), complete: false };
          }
        } catch (error) {
          if (pages.length === 0) throw error;
          return { blobs: pages.flat(), complete: false };
        }
        return { blobs: pages.flat(), complete: true };
      },

      delete: (key) => blobs.delete(key),
    };
  };
}

function decode<T>(key: string, kind: Kind<T>, text: string): T {
  const envelope = v.safeParse(Envelope, text);
  if (!envelope.success) throw new UnreadableError(key, "is not JSON with a format version");
  const { format } = envelope.output;
  if (format !== FORMAT)
    throw new UnreadableError(key, `has format ${format}, and this release reads ${FORMAT}`);
  const document = v.safeParse(kind.schema, envelope.output, { abortEarly: true });
  if (!document.success)
    throw new UnreadableError(key, `is damaged at ${v.getDotPath(document.issues[0])}`);
  return document.output;
}
