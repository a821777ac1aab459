import { messageOf } from "../log.ts";
import { type Handler, onNetlify, type Platform } from "../platform.ts";
import { SECOND } from "../time.ts";
import { HEARTBEAT } from "./heartbeat.ts";
import { siteOn } from "./site.ts";
import { tick } from "./tick.ts";

const HEARTBEAT_BY_MS = 28 * SECOND;
const UNREADABLE_SHOWN = 5;

/** A scheduled tick, with its log line and its heartbeat. Resolves to whether it ran in full. */
export async function runTick(platform: Platform): Promise<boolean> {
  const { now, log } = platform;
  const at = now();
  const site = siteOn(platform);
  for (const { message } of site.settings.errors)
    log({ type: "problem", error: `${message} Then redeploy.` });
  try {
    const { fault, overlapped, unreadable: allUnreadable, ...counts } = await tick(site);
    const unreadable = allUnreadable.slice(0, UNREADABLE_SHOWN);
    const ms = now() - at;
    for (const error of unreadable) log({ type: "problem", error });
    if (fault || Object.values(counts).some(Boolean))
      log({ type: "tick", ms, ...counts, error: fault });
    if (!fault && !overlapped) {
      await site
        .openStore(at + HEARTBEAT_BY_MS)
        .write(HEARTBEAT.key, HEARTBEAT, { at, ms, ...counts, unreadable });
    }
    return !fault;
  } catch (error) {
    log({ type: "tick", ms: now() - at, error: messageOf(error) });
    return false;
  }
}

/** The function that Netlify's schedule calls every minute. */
export const flush: Handler = onNetlify(
  async (_request, platform) =>
    new Response(null, { status: (await runTick(platform)) ? 204 : 500 }),
);
