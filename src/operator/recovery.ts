import { readRecoverySettings } from "../config/recovery.ts";
import { isGivenUp, isHookDown } from "../github/missed-deliveries.ts";
import type { Platform } from "../platform.ts";
import type { Store } from "../store/store.ts";
import { load } from "../store/update.ts";
import { RECOVERY } from "../tick/stored-recovery.ts";
import { DAY, fromNow, isoTime } from "../time.ts";
import { counted } from "../words.ts";

/** How the search for missed deliveries stands. */
export interface RecoveryStatus {
  /** `failing`: the search fails, the hook refuses redeliveries, or one was lately given up. */
  state: "off" | "on" | "failing";
  reason: string;
  lookedAt: string | null;
  recovered: number;
  waiting: number;
  givenUp: number;
}

export async function readRecovery({ env, now }: Platform, store: Store): Promise<RecoveryStatus> {
  if (!readRecoverySettings(env)) {
    const reason =
      "Missed deliveries come back by themselves only with an App's key and a webhook secret. " +
      "Otherwise, run `debouncer redeliver`.";
    return { state: "off", reason, lookedAt: null, recovered: 0, waiting: 0, givenUp: 0 };
  }
  const { missed, obstacle, lookedAt: at } = (await load(store, RECOVERY)).value;
  const givenUp = [...missed.deliveries.values()].filter(isGivenUp);
  const waiting = missed.deliveries.size - givenUp.length;
  const lookedAt = at === undefined ? null : isoTime(at);
  const facts = { lookedAt, recovered: missed.recovered, waiting, givenUp: givenUp.length };
  if (obstacle?.pointsElsewhere) {
    const reason =
      `Missed deliveries are not recovered. ${obstacle.error} If that is meant, run ` +
      "`debouncer redeliver`. " +
      `If not, \`debouncer setup --url ${env.URL ?? "SITE"}\` corrects it.`;
    return { state: "off", reason, ...facts };
  }
  const troubles = [
    obstacle && `The latest look failed. ${obstacle.error} Run \`debouncer doctor\`.`,
    waiting > 0 &&
      isHookDown(missed) &&
      "What GitHub sends again fails too. `debouncer doctor` finds the cause.",
    givenUp.some(({ askedAt }) => now() - askedAt < DAY) &&
      "`debouncer redeliver` lists those given up, with the site's answers, and asks once more.",
  ].filter(Boolean);
  const reason = [
    lookedAt
      ? `Last looked for missed deliveries ${fromNow(lookedAt, now())}.`
      : "Has not looked for missed deliveries yet.",
    `${counted(missed.recovered, "delivery", "deliveries")} recovered so far,`,
    `${waiting} still to come, ${givenUp.length} given up.`,
    ...troubles,
  ];
  return { state: troubles.length > 0 ? "failing" : "on", reason: reason.join(" "), ...facts };
}
