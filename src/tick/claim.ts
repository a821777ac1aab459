import { randomUUID } from "node:crypto";
import type { Key } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { applyCommands } from "../queue/commands.ts";
import { expireRecords } from "../queue/expire.ts";
import { fold } from "../queue/fold.ts";
import { dispatchesLeft, gatesOf, minuteOf } from "../queue/gates.ts";
import type { Ledger } from "../queue/ledger.ts";
import { type Plan, plan } from "../queue/plan.ts";
import { nextReadAt } from "../queue/runs.ts";
import { forgetSwept, type Mark } from "../store/marks.ts";
import type { Listing } from "../store/store.ts";
import { type Snapshot, update } from "../store/update.ts";
import { MINUTE, SECOND, sleep } from "../time.ts";
import type { Deadlines } from "./deadlines.ts";
import type { Site } from "./site.ts";
import { LEDGER_KEY, ledgerOf, summaryIn } from "./stored-ledger.ts";

/** Longer than a tick can live, and over before the next one. */
const LEASE_MS = 45 * SECOND;
const POLL_MS = 100;
const NOTHING: Plan = { keys: [], lines: [], changed: false };

/** What a tick brings to the ledger. */
export interface Turn {
  /** A wake only folds and dispatches. The other two also follow runs and keep the ledger small. */
  kind: "scheduled" | "operator" | "wake";
  stored: Snapshot<Ledger>;
  marks: Mark[];
  listing?: Listing;
  by: Deadlines;
}

export interface Claim {
  snapshot: Snapshot<Ledger>;
  /** Another tick holds the lease, and this one has changed nothing. */
  overlapped: boolean;
  /** Set when there is something to ask of GitHub. */
  work?: { leaseId: string; keys: Key[]; reserved: number } | undefined;
}

/** A lease that ends implausibly late was written by a clock that is wrong, and binds nobody. */
export const isInForce = (lease: { untilAt: number } | undefined, now: number): boolean =>
  lease !== undefined && now < lease.untilAt && lease.untilAt < now + 5 * MINUTE;

/** Commits the fold and the lease in one conditional write, letting another tick finish first. */
export async function claim(site: Site, turn: Turn): Promise<Claim> {
  const { openStore, now } = site;
  // The schedule is the guarantee, so it outwaits the wakes.
  const patienceMs = turn.kind === "scheduled" ? 8 * SECOND : 2 * SECOND;
  const giveUpAt = Math.min(now() + patienceMs, turn.by.read);
  let claimed = await tryToClaim(site, turn, turn.stored);
  // Two ticks of the schedule at once are one tick fired twice.
  const isDouble = (): boolean =>
    turn.kind === "scheduled" && claimed.snapshot.value.lease?.scheduled === true;
  while (claimed.overlapped && !isDouble() && now() < giveUpAt) {
    await sleep(POLL_MS);
    const summary = summaryIn(await openStore(turn.by.claim).readMetadata(LEDGER_KEY));
    if (!summary?.leased) claimed = await tryToClaim(site, turn, undefined);
  }
  return claimed;
}

async function tryToClaim(
  site: Site,
  turn: Turn,
  known: Snapshot<Ledger> | undefined,
): Promise<Claim> {
  const { settings, openStore, now, log } = site;
  const { kind, marks, by } = turn;
  const leaseId = randomUUID();
  let lines: LogLine[] = [];
  let overlapped = false;
  let work: Claim["work"];

  function change(ledger: Ledger): boolean {
    // Our write landed, though it was not answered, and an operator has written since.
    if (ledger.lease?.id === leaseId) return false;
    const at = now();
    [lines, work, overlapped] = [[], undefined, isInForce(ledger.lease, at)];
    if (overlapped) return false;
    const hadNews = marks.length + ledger.commands.length > 0 || ledger.lease !== undefined;
    // Folding moves entries on, so a tick that has outlived its lease must not settle them.
    ledger.lease = undefined;
    ledger.minute = minuteOf(ledger, at);
    lines = fold(ledger, marks, settings, at);
    lines = lines.concat(applyCommands(ledger, settings.dispatch?.ignoreDrafts ?? false, at));

    const gates = gatesOf(ledger, settings);
    const left = gates.settings ? dispatchesLeft(ledger, gates.settings, at) : 0;
    const planned = kind === "wake" && left === 0 ? NOTHING : plan(gates, at);
    lines = lines.concat(planned.lines);
    const shrank = kind !== "wake" && keepSmall(site, turn, ledger);
    const follows =
      kind !== "wake" && [...ledger.runs.values()].some((run) => nextReadAt(run) <= at);
    if (gates.settings && (planned.keys.length > 0 || follows)) {
      // Should the tick be killed, its dispatches still count against the minute.
      work = { leaseId, keys: planned.keys, reserved: Math.min(left, planned.keys.length) };
      ledger.minute.dispatches += work.reserved;
      ledger.lease = { id: leaseId, untilAt: at + LEASE_MS, scheduled: kind === "scheduled" };
    }
    return hadNews || work !== undefined || lines.length > 0 || shrank || planned.changed;
  }

  const snapshot = await update(openStore(by.claim), ledgerOf(site), change, known);
  for (const line of lines) log(line);
  return { snapshot, overlapped, work };
}

/** Returns whether the ledger should be written. */
function keepSmall({ settings, now }: Site, { listing, by }: Turn, ledger: Ledger): boolean {
  const forgot = listing?.complete === true && forgetSwept(ledger.seen, listing.blobs, by.start);
  const expired = expireRecords(ledger, now());
  const feedWentOff = !settings.feed && ledger.feedGapAt === undefined;
  if (feedWentOff) ledger.feedGapAt = now();
  return forgot || expired || feedWentOff;
}
