import { readRecoverySettings } from "../config/recovery.ts";
import { isGivenUp, isHookDown } from "../github/missed-deliveries.ts";
import type { Platform } from "../platform.ts";
import type { Store } from "../store/store.ts";
import { load } from "../store/update.ts";
import { RECOVERY } from "../tick/stored-recovery.ts";
import { fromNow, isoTime } from "../time.ts";
import { counted } from "../words.ts";

/** How the search for missed deliveries stands. */
export interface RecoveryStatus {
  /** `failing`: the search fails, or the webhook refuses what GitHub sends again. */
  state: "off" | "on" | "failing";
  reason: string;
  lookedAt: string | null;
  recovered: number;
  waiting: number;
  givenUp: number;
}

const BY_HAND = "`debouncer redeliver` recovers the deliveries of other hooks.";

export async function readRecovery({ env, now }: Platform, store: Store): Promise<RecoveryStatus> {
  if (!readRecoverySettings(env)) {
    const reason = `Missed deliveries come back by themselves only with an App. ${BY_HAND}`;
    return { state: "off", reason, lookedAt: null, recovered: 0, waiting: 0, givenUp: 0 };
  }
  const { missed, obstacle, lookedAt: at } = (await load(store, RECOVERY)).value;
  const givenUp = [...missed.deliveries.values()].filter(isGivenUp).length;
  const waiting = missed.deliveries.size - givenUp;
  const lookedAt = at === undefined ? null : isoTime(at);
  const facts = { lookedAt, recovered: missed.recovered, waiting, givenUp };
  if (obstacle?.pointsElsewhere) {
    const reason = `The App's webhook does not point at this site, and is left alone. ${BY_HAND}`;
    return { state: "off", reason, ...facts };
  }
  const isDown = waiting > 0 && isHookDown(missed);
  const reason = [
    lookedAt
      ? `Last looked for missed deliveries ${fromNow(lookedAt, now())}.`
      : "Has not looked for missed deliveries yet.",
    `${counted(missed.recovered, "delivery", "deliveries")} recovered so far,`,
    `${waiting} still to come, ${givenUp} given up.`,
    obstacle && `The latest look failed. ${obstacle.error} Run \`debouncer doctor\`.`,
    isDown && "What GitHub sends again fails too. `debouncer doctor` finds the cause.",
  ];
  const state = obstacle || isDown ? "failing" : "on";
  return { state, reason: reason.filter(Boolean).join(" "), ...facts };
}
