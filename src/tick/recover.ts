import type { Octokit } from "@octokit/rest";
import { perInstance } from "../config/env.ts";
import { type RecoverySettings, readRecoverySettings } from "../config/recovery.ts";
import { openClients } from "../github/actions.ts";
import { APP_HOOK, askAgain, listAttempts, reachMsOf } from "../github/deliveries.ts";
import { failureOf, statusOf } from "../github/failure.ts";
import { noteAsked, noteAttempts, startOver, toAskFor } from "../github/missed-deliveries.ts";
import { messageOf } from "../log.ts";
import type { Platform } from "../platform.ts";
import { TICK_JITTER_MS } from "../queue/timing.ts";
import { netlifyBlobs } from "../store/blobs.ts";
import { expireFrom } from "../store/table.ts";
import { update } from "../store/update.ts";
import { HOUR, MINUTE } from "../time.ts";
import type { Deadlines } from "./deadlines.ts";
import { MAX_UNANSWERED } from "./round.ts";
import { RECOVERY, type Recovery } from "./stored-recovery.ts";

const LOOK_EVERY_MS = 10 * MINUTE;
/** An attempt is listed only once it has ended, under the time at which it began. */
const OVERLAP_MS = 2 * MINUTE;
/** With the dispatches, this stays under GitHub's 180 POST requests a minute. */
const MAX_ASKED = 100;
/** While this many are still to be asked for, older ones are not listed. */
const MAX_UNASKED = 1000;
const MAX_KEPT = 5000;

/** A warm instance knows when the next look is due without asking the store. */
const scheduleOf = perInstance(() => ({ nextLookAt: 0 }));

const isDue = ({ nextLookAt }: { nextLookAt: number }, now: number): boolean =>
  nextLookAt <= now || nextLookAt > now + 2 * HOUR;

interface Look {
  app: Octokit;
  state: Recovery;
  settings: RecoverySettings;
  hasTime: () => boolean;
  now: () => number;
}

/** Asks GitHub again for the App's deliveries that never succeeded. It uses what time is left. */
export async function recoverDeliveries(platform: Platform, by: Deadlines): Promise<void> {
  const { env, now, log } = platform;
  const schedule = scheduleOf(env);
  const hasTime = (): boolean => now() < by.github;
  const settings = isDue(schedule, by.start) && hasTime() && readRecoverySettings(env);
  if (!settings) return;
  try {
    const store = netlifyBlobs(platform)(by.heartbeat);
    const after = (ms: number): number => by.start + ms - TICK_JITTER_MS;
    // This write keeps a second tick out, and leaves the look to the next if this one is killed.
    let isOurs = false;
    const claimed = await update(store, RECOVERY, (stored) => {
      isOurs = isDue(stored, by.start);
      if (isOurs) stored.nextLookAt = after(MINUTE);
      return isOurs;
    });
    const state = claimed.value;
    if (isOurs) {
      const { root: app } = await openClients(settings, platform, by.sweep);
      const inMs = await look({ app, state, settings, hasTime, now }, platform);
      state.nextLookAt = after(inMs);
      await update(store, RECOVERY, (stored) => stored === state, claimed);
    }
    schedule.nextLookAt = state.nextLookAt;
  } catch (error) {
    log({ type: "problem", error: `Missed deliveries were not looked for. ${messageOf(error)}` });
  }
}

/** Returns how long until the next look. */
async function look(it: Look, { log }: Platform): Promise<number> {
  const { app, state, settings, now } = it;
  const { missed } = state;
  const recoveredBefore = missed.recovered;
  try {
    const { url = "" } = (await app.rest.apps.getWebhookConfigForApp()).data;
    if (!settings.isOurHook(url)) {
      // Its query or its login may hold another service's secret.
      const where = URL.canParse(url) ? new URL(url).host + new URL(url).pathname : "nothing";
      const error = `The App's webhook points at ${where}, not at this site's, and is left alone.`;
      state.obstacle = { pointsElsewhere: true, error };
      return LOOK_EVERY_MS;
    }
    if (state.secrets !== settings.secrets) startOver(missed);
    state.secrets = settings.secrets;
    await listNewest(it);
    // What is known to be missed is asked for even if listing further back fails.
    const failure = await listOlder(it).catch((error) => error);
    const asked = await ask(it);
    if (failure) throw failure;
    [state.lookedAt, state.obstacle] = [now(), undefined];
    const recovered = missed.recovered - recoveredBefore;
    if (asked + recovered > 0) log({ type: "recovery", asked, recovered });
    // The next tick sees what came of these requests, and goes on with the rest.
    const hasMore =
      (state.stretches.length > 0 && !isFull(state)) || toAskFor(missed, now()).length > 0;
    return asked > 0 || hasMore ? MINUTE : LOOK_EVERY_MS;
  } catch (error) {
    const failure = failureOf(error, now());
    // An App with no webhook of its own has no settings for one.
    const pointsElsewhere = statusOf(error) === 404;
    const why = pointsElsewhere ? "The App has no webhook." : failure.reason;
    state.obstacle = { pointsElsewhere, error: why };
    if (failure.kind === "rate-limited") return failure.untilAt - now() + MINUTE;
    if (!pointsElsewhere) log({ type: "recovery", error: failure.reason });
    return failure.kind === "unknown" ? 2 * MINUTE : LOOK_EVERY_MS;
  }
}

const isFull = ({ missed }: Recovery): boolean =>
  [...missed.deliveries.values()].filter(({ tries }) => tries === 0).length >= MAX_UNASKED;

/** Lists the first page of the attempts since the last look, and notes where the rest begin. */
async function listNewest({ app, state, settings, now }: Look): Promise<void> {
  const { missed, stretches } = state;
  const reachAt = now() - reachMsOf(settings.apiUrl);
  expireFrom(missed.deliveries, reachAt, MAX_KEPT, ({ at }) => at);
  const backToAt = state.listedToAt - OVERLAP_MS;
  const newest = await listAttempts(app, APP_HOOK, Math.max(backToAt, reachAt), undefined);
  noteAttempts(missed, newest.attempts);
  state.listedToAt = newest.githubAt ?? now();
  if (newest.cursor) stretches.unshift({ cursor: newest.cursor, backToAt });
}

/** Lists what is left of this look's attempts, and of those that earlier looks had no time for. */
async function listOlder({ app, state, settings, hasTime, now }: Look): Promise<void> {
  const { missed, stretches } = state;
  const reachAt = now() - reachMsOf(settings.apiUrl);
  for (let [stretch] = stretches; stretch && hasTime() && !isFull(state); [stretch] = stretches) {
    const sinceAt = Math.max(stretch.backToAt, reachAt);
    const page = await listAttempts(app, APP_HOOK, sinceAt, stretch.cursor).catch((error) => {
      // GitHub no longer knows the cursor, so the next look lists that far back from the start.
      if (statusOf(error) === 400 || statusOf(error) === 422) {
        state.listedToAt = Math.min(...stretches.splice(0).map((each) => each.backToAt));
      }
      throw error;
    });
    noteAttempts(missed, page.attempts);
    stretch.cursor = page.cursor;
    if (!page.cursor) stretches.shift();
  }
  if (stretches.length === 0) missed.succeeded = [];
}

/** One at a time, as GitHub asks of requests that change something. Returns how many were made. */
async function ask({ app, state, hasTime, now }: Look): Promise<number> {
  let [asked, unanswered] = [0, 0];
  for (const delivery of toAskFor(state.missed, now()).slice(0, MAX_ASKED)) {
    if (!hasTime()) break;
    const answered = await askAgain(app, APP_HOOK, delivery.id).then(
      () => true,
      (error) => {
        const { kind } = failureOf(error, now());
        if (kind === "rate-limited" || statusOf(error) === 401) throw error;
        return kind === "refused";
      },
    );
    noteAsked(state.missed, delivery, answered, now());
    asked += 1;
    unanswered = answered ? 0 : unanswered + 1;
    if (unanswered === MAX_UNANSWERED) break;
  }
  return asked;
}
