import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import * as v from "valibot";
import { LOCAL_DIRECTORY, readTextIfAny } from "../files.ts";

const HOST = "127.0.0.1";
const RECORD = `${LOCAL_DIRECTORY}/setup.json`;
const Saved = v.pipe(v.string(), v.parseJson(), v.object({ port: v.number(), state: v.string() }));

export interface Listener {
  server: Server;
  origin: string;
  /** Proves that a request follows from the link that setup printed. */
  state: string;
  /** Whether an earlier setup was interrupted while it listened. */
  resumed: boolean;
  /** Stops listening, and forgets the port and the state. */
  finish(): void;
}

/**
 * Listens on loopback, with the port and state of an interrupted setup if there was one. GitHub may
 * have made the App meanwhile, and its key can be had only through the address that it was given.
 */
export async function openListener(): Promise<Listener> {
  const { success, output } = v.safeParse(Saved, readTextIfAny(RECORD));
  const earlier = success ? output : undefined;
  const server = await listenOn(earlier?.port ?? 0).catch(() => listenOn(0));
  const address = server.address();
  const port = typeof address === "object" ? address?.port : undefined;
  const state = earlier?.state ?? randomUUID();
  mkdirSync(LOCAL_DIRECTORY, { recursive: true });
  writeFileSync(RECORD, JSON.stringify({ port, state }), { mode: 0o600 });
  return {
    server,
    origin: `http://${HOST}:${port}`,
    state,
    resumed: success,
    finish() {
      rmSync(RECORD, { force: true });
      // Browsers open spare connections, which would keep the process alive.
      server.close().closeAllConnections();
    },
  };
}

async function listenOn(port: number): Promise<Server> {
  const server = createServer().listen(port, HOST);
  await once(server, "listening");
  return server;
}
