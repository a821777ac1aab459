import { once } from "node:events";
import { serve } from "@hono/node-server";
import { hasCredentials } from "../../config/intake.ts";
import { handlePoll } from "../../feed/changes.ts";
import { runTick } from "../../flush/flush.ts";
import { handleDelivery } from "../../intake/webhook.ts";
import { messageOf } from "../../log.ts";
import { handleOperator } from "../../operator/operator.ts";
import type { Platform } from "../../platform.ts";
import { WEBHOOK_PATH } from "../remote.ts";
import { BLOBS, BLOBS_ORIGIN, localBlobs } from "./blobs.ts";
import { STAND_IN_ORIGIN, type StandInRun, standIn, standInSettings } from "./stand-in.ts";

interface Options extends Pick<Platform, "env" | "now" | "log"> {
  directory: string;
  port: number;
  onStandInRun: (run: StandInRun) => void;
}

export interface LocalSite {
  origin: string;
  tick(): Promise<void>;
  close(): void;
}

const HOST = "127.0.0.1";
const ROUTES = new Map([
  [WEBHOOK_PATH, handleDelivery],
  ["/changes", handlePoll],
]);

/** Serves the real handlers on loopback. With no credentials, GitHub is a stand-in. */
export async function startLocalSite({
  env,
  now,
  log,
  directory,
  port,
  onStandInRun,
}: Options): Promise<LocalSite> {
  const blobs = localBlobs(directory);
  const github = standIn(onStandInRun);
  const platform: Platform = {
    ...(hasCredentials(env)
      ? { env }
      : { env: standInSettings(env), defaultAllowlist: () => true }),
    now,
    log,
    blobs: BLOBS,
    async fetch(url, init) {
      if (String(url).startsWith(`${BLOBS_ORIGIN}/`)) return blobs.answer(new Request(url, init));
      if (!String(url).startsWith(`${STAND_IN_ORIGIN}/`)) return fetch(url, init);
      // Octokit's paging reads the answer's URL, which only a real fetch fills in.
      return Object.defineProperty(await github.fetch(new Request(url, init)), "url", {
        value: url,
      });
    },
  };

  await blobs.tidy();
  const server = serve({
    hostname: HOST,
    port,
    overrideGlobalObjects: false,
    fetch: (request) =>
      (ROUTES.get(new URL(request.url).pathname) ?? handleOperator)(request, platform),
  });
  await once(server, "listening").catch((error) => {
    throw new Error(
      `Could not listen on port ${port} (${messageOf(error)}). Choose another with --port.`,
    );
  });
  const address = server.address();
  return {
    origin: `http://${HOST}:${typeof address === "object" ? address?.port : port}`,
    async tick() {
      await runTick(platform);
      await blobs.tidy();
    },
    close: () => server.close(),
  };
}
