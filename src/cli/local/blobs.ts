import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BlobsServer } from "@netlify/blobs/server";
import type { Platform } from "../../platform.ts";

export const BLOBS_ORIGIN = "http://blobs.localhost";
export const BLOBS: Platform["blobs"] = {
  siteID: "local",
  token: "local",
  edgeURL: BLOBS_ORIGIN,
  uncachedEdgeURL: BLOBS_ORIGIN,
};

export interface LocalBlobs {
  answer(request: Request): Promise<Response>;
  /**
   * The server leaves empty folders behind, and a temporary file when it is killed in mid-write.
   */
  tidy(): Promise<void>;
}

/** Netlify's own local Blobs server, storing in `directory`. */
export function localBlobs(directory: string): LocalBlobs {
  mkdirSync(directory, { recursive: true });
  // Its start() would listen on every network interface, so its handler is called directly and it
  // gets no socket.
  const server = new BlobsServer({ directory });
  Object.assign(server, { address: BLOBS_ORIGIN });
  const handle: (request: Request) => Promise<Response> = Reflect.get(server, "handleRequest").bind(
    server,
  );

  // Its conditional writes are atomic, and its listings clean, only when requests take turns.
  let turn: Promise<unknown> = Promise.resolve();
  function inTurn<T>(work: () => Promise<T> | T): Promise<T> {
    const result = turn.then(work);
    turn = result.catch(() => {});
    return result;
  }

  return {
    answer: (request) => inTurn(() => handle(request)),
    tidy: () => inTurn(() => removeLitter(join(directory, "entries", "local"))),
  };
}

function removeLitter(folder: string): void {
  if (!existsSync(folder)) return;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) removeLitter(path);
    else if (entry.name.startsWith(".")) rmSync(path);
  }
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}
