import { randomUUID } from "node:crypto";
import { perInstance } from "../config/env.ts";
import { readIntakeSettings } from "../config/intake.ts";
import { messageOf } from "../log.ts";
import type { Platform } from "../platform.ts";
import { netlifyBlobs } from "../store/blobs.ts";
import { MARK } from "../store/marks.ts";
import { bareEtag } from "../store/store.ts";
import type { Written } from "../tick/wake.ts";
import { HOUR, SECOND } from "../time.ts";
import { type Delivery, planDelivery } from "./plan.ts";

/** GitHub gives up after 10 s, and a cold start comes out of that. */
const WRITE_WITHIN_MS = 8 * SECOND;

export interface Answer {
  code: number;
  outcome: "recorded" | "ignored" | "refused" | "failed";
  reason?: string | undefined;
  keys?: string[];
  /** For the log: who sent it, and what `debouncer simulate` needs to replay it. */
  facts?: Record<string, unknown>;
}

const instanceOf = perInstance(() => ({ tally: { id: "", count: 0, sinceAt: 0 } }));

/** This instance's count of deliveries. It starts anew each hour, so that ticks may forget it. */
function tallyAt(platform: Platform, at: number): { id: string; count: number } {
  const instance = instanceOf(platform.env);
  if (!instance.tally.id || at - instance.tally.sinceAt > HOUR) {
    instance.tally = { id: randomUUID().slice(-12), count: 0, sinceAt: at };
  }
  return instance.tally;
}

/** Writes a verified delivery's mark and, where there is no quiet period, wakes a tick. */
export async function record(delivery: Delivery, platform: Platform): Promise<Answer> {
  const settings = readIntakeSettings(platform.env, platform.defaultAllowlist);
  const { keys, marks, reason } = planDelivery(delivery, settings);
  const facts = factsOf(delivery);
  const tally = tallyAt(platform, delivery.at);
  const counts = reason ? 0 : 1;
  tally.count += counts;

  let written: Written[];
  try {
    const open = netlifyBlobs(platform);
    const writes = marks.map(async ({ key, name, body }) => {
      body.tally = [tally.id, tally.count];
      const etag = await open(delivery.at + WRITE_WITHIN_MS).write(key, MARK, body);
      return { key, name, body, etag: bareEtag(etag ?? "") };
    });
    written = await Promise.all(writes);
  } catch (error) {
    tally.count -= counts;
    const why = `not recorded; redeliver it. ${messageOf(error)}`;
    return { code: 503, outcome: "failed", reason: why, keys, facts };
  }
  if (settings.atOnce && !reason) platform.waitUntil?.(wakeTick(platform, written, delivery.at));
  return { code: 202, outcome: reason ? "ignored" : "recorded", reason, keys, facts };
}

/** The tick is loaded only here, so that a site with a quiet period does not pay for it. */
async function wakeTick(platform: Platform, written: Written[], startAt: number): Promise<void> {
  const { wake } = await import("../tick/wake.ts");
  await wake(platform, written, startAt);
}

function factsOf({ payload }: Delivery): Answer["facts"] {
  const { action, sender, pull_request, check_suite, sha, after, state } = payload;
  return {
    sender: sender?.login,
    action,
    sha: pull_request?.head?.sha ?? check_suite?.head_sha ?? sha ?? after,
    conclusion: check_suite?.conclusion ?? state,
    startedAt: check_suite?.created_at,
  };
}
