import type { Key } from "../keys.ts";
import { gatesOf } from "../queue/gates.ts";
import type { Ledger } from "../queue/ledger.ts";
import { plan } from "../queue/plan.ts";
import { parseRunKey, runAhead } from "../queue/runs.ts";
import { type Snapshot, update } from "../store/update.ts";
import { SECOND } from "../time.ts";
import { claim, type Turn } from "./claim.ts";
import { Dispatcher } from "./dispatch.ts";
import { followRuns, forgetUnanswered } from "./follow.ts";
import { lookUpAll } from "./look-up.ts";
import { Round } from "./round.ts";
import type { Site } from "./site.ts";
import { ledgerOf } from "./stored-ledger.ts";

/** How long following runs may put off the dispatches. */
const FOLLOW_FIRST_MS = 3 * SECOND;

export interface Result {
  folded: number;
  dispatched: number;
  failed: number;
  /** Another tick holds the lease. */
  overlapped: boolean;
  /** The ledger as last committed or read. */
  snapshot: Snapshot<Ledger>;
}

/**
 * The part that every tick has: fold the marks and take the lease, do what `next` says, and commit
 * what came of it. `beforeSettling` runs beside that last write.
 */
export async function takeTurn(
  site: Site,
  turn: Turn,
  beforeSettling?: () => void,
): Promise<Result> {
  const { snapshot, overlapped, work } = await claim(site, turn);
  const folded = overlapped ? 0 : turn.marks.length;
  const gates = gatesOf(snapshot.value, site.settings);
  const { ledger, settings } = gates;
  if (!work || !settings) return { folded, dispatched: 0, failed: 0, overlapped, snapshot };

  const { by, kind } = turn;
  const { now, log } = site;
  ledger.minute.dispatches -= work.reserved;
  const actions = await site.openActions(settings, by.github);
  const round = new Round({ gates, settings, actions, by, now, log });
  await (kind === "wake" ? refresh(round, work.keys) : followAndRefresh(round, work.keys));
  ledger.appSlug =
    settings.credentials.kind === "app" ? (actions.appSlug() ?? ledger.appSlug) : undefined;

  function settle(stored: Ledger): boolean {
    if (stored.lease?.id !== work?.leaseId) return false;
    // Under our lease, only these can have been changed by anyone else.
    const { paused, commands, seen, feedGapAt } = stored;
    Object.assign(stored, ledger, { paused, commands, seen, feedGapAt, lease: undefined });
    return true;
  }
  beforeSettling?.();
  const settled = await update(site.openStore(by.settle), ledgerOf(site), settle, snapshot);
  return {
    folded,
    dispatched: round.dispatched,
    failed: round.failed,
    overlapped,
    snapshot: settled,
  };
}

/** For when an answer about one run may have freed entries that were waiting behind it. */
function replan({ gates, now, log }: Round): Key[] {
  const { keys, lines } = plan(gates, now());
  for (const line of lines) log(line);
  return keys;
}

async function refresh(round: Round, keys: Key[]): Promise<void> {
  const dispatcher = new Dispatcher(round);
  const unsure = keys.filter((key) => round.stepOf(key)?.do !== "dispatch");
  if (unsure.length === 0) return dispatcher.send(keys);
  // What is ready need not wait for the look-ups of others, unless they are to share a dispatch.
  await Promise.all([lookUpAll(round, unsure), round.settings.batch || dispatcher.send(keys)]);
  await dispatcher.send(round.settings.batch ? replan(round) : unsure);
}

/** Where entries wait behind runs, one listing of those runs can save a look-up for each. */
async function followAndRefresh(round: Round, planned: Key[]): Promise<void> {
  const { ledger, settings, by, now } = round;
  const awaited = new Set<string>();
  const behind: Key[] = [];
  for (const [key, entry] of ledger.runs.size > 0 ? ledger.entries.pending : []) {
    const ahead = runAhead(ledger, key, entry, settings);
    if (!ahead) continue;
    awaited.add(parseRunKey(ahead.key).repo);
    if (round.stepOf(key)?.do === "wait") behind.push(key);
  }
  let keys = planned;
  if (awaited.size > 0) {
    await followRuns(round, (repo) => awaited.has(repo), now() + FOLLOW_FIRST_MS);
    if (behind.some((key) => round.stepOf(key)?.do !== "wait")) keys = replan(round);
  }
  await refresh(round, keys);
  await followRuns(round, (repo) => !awaited.has(repo), by.lastDispatch);
  forgetUnanswered(round);
}
