import type { Sent } from "../flush/entry.ts";
import { entryOf, LEDGER } from "../flush/ledger.ts";
import { pauseFinder } from "../flush/policy.ts";
import type { Site } from "../flush/site.ts";
import { repoOf } from "../keys.ts";
import { MARKS, MAX_PAGES, parseMarkKey } from "../store/marks.ts";
import { load } from "../store/update.ts";
import { isoTime, SECOND } from "../time.ts";
import { openStoreOf, previewFold } from "./view.ts";
import { explainer, rowOf, type WaitingRow } from "./waiting.ts";

const UNSEEN_READ = 1000;

/** The answer to "why has this not refreshed?". */
export interface Story extends Partial<Omit<WaitingRow, "state">> {
  key: string;
  /** `dispatched` says only that GitHub accepted the dispatch. `lastRun` says what became of it. */
  state: WaitingRow["state"] | "dispatched" | "unknown";
  reason: string;
  lastEvent: { at: string; event: string; deliveryId: string; seenByTick: boolean } | null;
  lastRun: {
    dispatchedAt: string;
    url: string | null;
    status: string;
    conclusion: string | null;
  } | null;
}

export async function readStory(site: Site, key: string): Promise<Story> {
  const store = openStoreOf(site);
  const [{ value: ledger }, listing] = await Promise.all([
    load(store, LEDGER),
    store.list(MARKS, MAX_PAGES),
  ]);
  const repo = repoOf(key);
  const number = Number(key.slice(repo.length + 1));
  const foldedThrough = entryOf(ledger, key)?.lastEventAt;
  const mayConcern = listing.blobs.filter((blob) => {
    const name = parseMarkKey(blob.key);
    return name?.repo === repo && (name.ids.length === 0 || name.ids.includes(number));
  });
  // The newest marks are the likeliest to matter, should there be too many to read.
  await previewFold(site, ledger, mayConcern.reverse(), UNSEEN_READ);

  const pending = ledger.pending.get(key);
  const entry = entryOf(ledger, key);
  if (!entry) {
    const admitted = site.settings.allowed?.(repo) ?? true;
    const reason = admitted
      ? `No event was recorded for it in the last day. Search the webhook's log for ${key}, then GitHub's list of deliveries.`
      : `${repo} is not in ALLOWED_REPOSITORIES, so its events are ignored.`;
    return { key, state: "unknown", reason, lastEvent: null, lastRun: null };
  }

  const { lastEventAt, event, deliveryId, lastSent } = entry;
  const lastEvent = {
    at: isoTime(lastEventAt),
    event,
    deliveryId,
    seenByTick: lastEventAt === foldedThrough,
  };
  const lastRun = lastSent ? await describeRun(site, lastSent) : null;
  const policy = site.settings.dispatch;
  if (pending)
    return {
      ...rowOf(explainer(ledger, policy, site.now())(key, pending), ledger, policy),
      lastEvent,
      lastRun,
    };
  const reason = [
    policy?.dryRun
      ? "Its last event was covered, but DISPATCH_DRY_RUN starts no run."
      : "A dispatch has covered its last event.",
    lastRun?.conclusion &&
      lastRun.conclusion !== "success" &&
      `Its run ended in ${lastRun.conclusion}.`,
    pauseFinder(ledger)(key) && "It is paused, so its next event will wait.",
  ];
  return { key, state: "dispatched", reason: reason.filter(Boolean).join(" "), lastEvent, lastRun };
}

async function describeRun(
  { settings, openActions, now }: Site,
  { at, run }: Sent,
): Promise<Story["lastRun"]> {
  const answer =
    run &&
    settings.dispatch &&
    (await openActions(settings.dispatch, now() + 8 * SECOND).runState(run));
  const state = answer?.kind === "found" ? answer.value : undefined;
  return {
    dispatchedAt: isoTime(at),
    url: run?.url ?? null,
    status: state?.status ?? "unknown",
    conclusion: state?.conclusion ?? null,
  };
}
