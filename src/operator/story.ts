import type { RunState } from "../github/runs.ts";
import { inScope, type Key, repoOf, subjectOf } from "../keys.ts";
import { MAX_REPEATS } from "../queue/apply.ts";
import { DROP_REASONS } from "../queue/drop.ts";
import { type Entry, isPending, type Sent } from "../queue/entry.ts";
import { MAX_IDLE_ENTRIES } from "../queue/expire.ts";
import { type Gates, gatesOf } from "../queue/gates.ts";
import type { Ledger } from "../queue/ledger.ts";
import { currentKey } from "../queue/repositories.ts";
import { parseRunKey, recordRun, runUrl } from "../queue/runs.ts";
import { parseMarkKey } from "../store/marks.ts";
import { load } from "../store/update.ts";
import type { Site } from "../tick/site.ts";
import { ledgerOf } from "../tick/stored-ledger.ts";
import { isoTime, SECOND } from "../time.ts";
import { figure } from "../words.ts";
import { describeEnd } from "./fixes.ts";
import { FEED_ONLY } from "./notices.ts";
import { listMarksOf, openStoreOf, previewFold } from "./view.ts";
import { resumeCommand, rowOf, type State, type WaitingRow, waitingOf } from "./waiting.ts";

const STORIES_SHOWN = 50;

/** The answer to "why has this not refreshed?". */
export interface Story extends Partial<Omit<WaitingRow, "state">> {
  key: Key;
  /** `dispatched` says only that GitHub accepted the dispatch. `lastRun` says what came of it. */
  state: State | "dispatched" | "dry-run" | "dropped" | "unknown";
  reason: string;
  lastEvent: { at: string; event: string; deliveryId: string; seenByTick: boolean } | null;
  lastRun: {
    dispatchedAt: string;
    url: string | null;
    status: string;
    conclusion: string | null;
  } | null;
}

/** A key's own story. For a repository, that is its default branch's, and `others` has the rest. */
export interface Found {
  story: Story;
  /** Those that wait first, then the newest. */
  others: Story[];
  otherCount: number;
}

export async function findStories(site: Site, asked: Key): Promise<Found> {
  const store = openStoreOf(site);
  const [{ value: ledger }, listed] = await Promise.all([
    load(store, ledgerOf(site)),
    listMarksOf(store, repoOf(asked), site.now()),
  ]);
  const subject = subjectOf(asked);
  const repos = [repoOf(asked), repoOf(currentKey(ledger, asked))];
  const mayConcern = listed.filter((blob) => {
    const { repo = "", ids = [] } = parseMarkKey(blob.key) ?? {};
    const isAnothers = subject.kind === "pull" && ids.length > 0 && !ids.includes(subject.number);
    return repos.includes(repo) && !isAnothers;
  });
  const folded = new Map(ledger.entries);
  await previewFold(site, ledger, mayConcern);

  const key = currentKey(ledger, asked);
  const live = await readLastRun(site, ledger, ledger.entries.get(key)?.sent);
  const gates = gatesOf(ledger, site.settings);
  const storyAbout = (each: Key, state?: RunState): Story =>
    storyOf(site, gates, each, folded.get(each), state);
  const others = [...ledger.entries]
    .filter(([each]) => each !== key && inScope(each, key))
    .sort(
      ([, a], [, b]) =>
        Number(isPending(b)) - Number(isPending(a)) || b.lastEventAt - a.lastEventAt,
    );
  return {
    story: storyAbout(key, live),
    others: others.slice(0, STORIES_SHOWN).map(([each]) => storyAbout(each)),
    otherCount: others.length,
  };
}

/** Asks about a run that no tick has seen end, and applies the answer as the next tick would. */
async function readLastRun(
  { settings, openActions, now }: Site,
  ledger: Ledger,
  sent: Sent | undefined,
): Promise<RunState | undefined> {
  if (!sent?.run || sent.conclusion || !settings.dispatch) return undefined;
  const { repo, id } = parseRunKey(sent.run);
  const answer = await (await openActions(settings.dispatch, now() + 8 * SECOND)).readRun(repo, id);
  const [state] = answer.kind === "found" ? answer.value.runs : [];
  if (state) recordRun(ledger, sent.run, state, undefined, now());
  return state;
}

function storyOf(
  site: Site,
  gates: Gates,
  key: Key,
  folded: Entry | undefined,
  live: RunState | undefined,
): Story {
  const entry = gates.ledger.entries.get(key);
  if (!entry) {
    return { key, state: "unknown", reason: whyUnknown(site, key), lastEvent: null, lastRun: null };
  }
  const { lastEventAt, event, deliveryId, sent } = entry;
  const seenByTick = lastEventAt === folded?.lastEventAt;
  const facts = {
    // An entry that an operator's flush made has had no delivery.
    lastEvent: deliveryId ? { at: isoTime(lastEventAt), event, deliveryId, seenByTick } : null,
    lastRun: sent && !sent.dryRun ? describeRun(gates.ledger, sent, live) : null,
  };
  const now = site.now();
  if (isPending(entry))
    return { ...rowOf(waitingOf(key, entry, gates, now), gates, now), ...facts };
  const pause = gates.pauseOver(key);
  const paused = pause ? ` Its next event will wait for ${resumeCommand(pause)}.` : "";
  const { state, reason } = outcomeOf(key, entry, facts.lastRun?.conclusion);
  return { key, state, reason: reason + paused, ...facts };
}

const describeRun = (ledger: Ledger, sent: Sent, live: RunState | undefined): Story["lastRun"] => ({
  dispatchedAt: isoTime(sent.at),
  url: runUrl(ledger, sent.run) ?? null,
  status: sent.conclusion ? "completed" : (live?.status ?? "unknown"),
  conclusion: sent.conclusion ?? live?.conclusion ?? null,
});

function outcomeOf(
  key: Key,
  { dropped, sent }: Entry,
  conclusion: string | null | undefined,
): Pick<Story, "state" | "reason"> {
  if (dropped) {
    return { state: "dropped", reason: `Its last event started no run: ${DROP_REASONS[dropped]}.` };
  }
  if (sent?.dryRun) {
    const reason = "Its last event was a dry run: DISPATCH_DRY_RUN was on, so no run started.";
    return { state: "dry-run", reason: `${reason} \`debouncer flush ${key}\` sends it again.` };
  }
  if (!conclusion || conclusion === "success") {
    return { state: "dispatched", reason: "A dispatch has covered its last event." };
  }
  const isGivenUp = conclusion === "cancelled" && sent?.repeats === MAX_REPEATS;
  const outcome = isGivenUp ? "given-up" : "not-repeated";
  return { state: "dispatched", reason: describeEnd(key, { conclusion, outcome }) };
}

function whyUnknown({ settings }: Site, key: Key): string {
  if (settings.feedOnly) return FEED_ONLY;
  if (settings.allowed?.(repoOf(key)) === false) {
    return `${repoOf(key)} is not in ALLOWED_REPOSITORIES, so its events are ignored.`;
  }
  if (subjectOf(key).kind === "branch" && settings.events?.has("push") === false) {
    return "Pushes to its default branch start no run, because push is not in DISPATCH_EVENTS.";
  }
  const kept = `in the last day, among the latest ${figure(MAX_IDLE_ENTRIES)} refreshes`;
  const search = `Search the webhook's log for "${key}", with the quotes`;
  return `No event was recorded for it ${kept}. ${search}, then GitHub's list of deliveries.`;
}
