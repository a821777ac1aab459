import { randomUUID } from "node:crypto";
import type { DispatchSettings } from "../config/dispatch.ts";
import { type LogLine, messageOf } from "../log.ts";
import { forgetSwept, MARKS, MAX_PAGES } from "../store/marks.ts";
import type { Listing } from "../store/store.ts";
import { load, type Snapshot, update } from "../store/update.ts";
import { SECOND } from "../time.ts";
import { sendBatches } from "./batches.ts";
import { applyFlushes, type Claim, claimDue, isLeased } from "./claim.ts";
import { startFeedFold } from "./feeding.ts";
import { fold } from "./fold.ts";
import { isIdle, LEDGER, type Ledger } from "./ledger.ts";
import { Round } from "./round.ts";
import { settle } from "./settle.ts";
import { sendSingles } from "./singles.ts";
import type { Site } from "./site.ts";
import { sweep, sweepable } from "./sweep.ts";
import { tidy } from "./tidy.ts";
import { type Mark, readUnseen } from "./unseen.ts";

/** When each step gives up, counted from the tick's start. Netlify ends a tick at 30 s. */
const BY = {
  list: 6 * SECOND,
  read: 10 * SECOND,
  claim: 15 * SECOND,
  lastDispatch: 18 * SECOND,
  github: 22 * SECOND,
  sweep: 24 * SECOND,
  settle: 27 * SECOND,
};
export const MAX_READS = 5000;

export interface Report {
  folded: number;
  dispatched: number;
  failed: number;
  swept: number;
  unreadable: string[];
  /** A store fault that left part of the work to the next tick. */
  fault?: string | undefined;
  /** Another tick holds the lease. */
  overlapped?: boolean;
}

/** Folds the marks into the ledger, dispatches what is due, and sweeps. It throws when the ledger is out of reach. */
export async function tick(site: Site): Promise<Report> {
  const { settings, openStore, now } = site;
  const at = now();
  const report: Report = { folded: 0, dispatched: 0, failed: 0, swept: 0, unreadable: [] };

  const store = openStore(at + BY.list);
  const [listing, metadata] = await Promise.all([
    // What is already pending can go out while listings fail.
    store.list(MARKS, MAX_PAGES).catch((error): Listing => {
      report.fault = messageOf(error);
      return { blobs: [], complete: false };
    }),
    store.readMetadata(LEDGER.key).catch(() => ({})),
  ]);
  if (listing.blobs.length === 0 && isIdle(metadata, settings.feed, at)) return report;

  const stored = await load(openStore(at + BY.read), LEDGER);
  const spent = sweepable(stored.value, listing.blobs, at);
  const awaitFeed = settings.feed
    ? startFeedFold(site, listing, stored.value.feedGapAt, at + BY.claim, at)
    : undefined;
  const unseen = await readUnseen(openStore(at + BY.read), stored.value, listing.blobs, MAX_READS);
  report.unreadable = unseen.unreadable;
  report.fault ??= unseen.fault;

  const { ledger, claim, overlapped } = await foldAndClaim(site, stored, unseen.marks, listing, at);
  report.overlapped = overlapped;
  if (!overlapped) report.folded = unseen.marks.length;
  if (claim && settings.dispatch) {
    const { dispatches } = await dispatchAndSettle(site, settings.dispatch, ledger, claim, at);
    report.dispatched = dispatches.filter(({ outcome }) => outcome.kind === "started").length;
    report.failed = dispatches.length - report.dispatched;
  }

  const doomed = awaitFeed ? await awaitFeed(spent, openStore(at + BY.sweep)) : spent;
  if (doomed.length > 0 && !overlapped)
    report.swept = await sweep(openStore(at + BY.sweep), doomed);
  return report;
}

/** Commits the fold and the lease in one conditional write. */
async function foldAndClaim(
  { settings, openStore, now, log }: Site,
  stored: Snapshot<Ledger>,
  marks: Mark[],
  listing: Listing,
  at: number,
): Promise<{ ledger: Snapshot<Ledger>; claim: Claim | undefined; overlapped: boolean }> {
  const id = randomUUID();
  let lines: LogLine[] = [];
  let claim: Claim | undefined;
  let overlapped = false;

  function change(ledger: Ledger): boolean {
    // Our write landed, though it was not answered, and an operator has written since.
    if (ledger.lease?.id === id) return false;
    const time = now();
    overlapped = isLeased(ledger, time);
    lines = overlapped ? [] : fold(ledger, marks, settings, time);
    claim = undefined;
    if (overlapped) return false;
    const flushed = applyFlushes(ledger, time);
    const forgot = listing.complete && forgetSwept(ledger.seen, listing.blobs, at);
    const tidied = tidy(ledger, time);
    // Folding moves entries on, so a tick that outlived its lease must not settle them.
    ledger.lease = undefined;
    claim = settings.dispatch && claimDue(ledger, id, settings.dispatch, time);
    const feedWentOff = !settings.feed && ledger.feedGapAt === undefined;
    if (feedWentOff) ledger.feedGapAt = time;
    return marks.length > 0 || flushed || forgot || tidied || feedWentOff || claim !== undefined;
  }

  const ledger = await update(openStore(at + BY.claim), LEDGER, change, stored);
  for (const line of lines) log(line);
  return { ledger, claim, overlapped };
}

async function dispatchAndSettle(
  { openStore, openActions, now, log }: Site,
  settings: DispatchSettings,
  claimed: Snapshot<Ledger>,
  claim: Claim,
  at: number,
): Promise<Round> {
  const actions = openActions(settings, at + BY.github);
  const round = new Round({ actions, settings, now, log }, claim.allowance, at + BY.lastDispatch);
  await (settings.batch
    ? sendBatches(round, claim.due, claimed.value.batches)
    : sendSingles(round, claim.due));

  let lines: LogLine[] = [];
  function change(ledger: Ledger): boolean {
    if (ledger.lease?.id !== claim.id) return false;
    lines = settle(ledger, claim, round, at);
    return true;
  }
  await update(openStore(at + BY.settle), LEDGER, change, claimed);
  for (const line of lines) log(line);
  return round;
}
