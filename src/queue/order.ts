import { type Key, repoOf } from "../keys.ts";
import { MINUTE } from "../time.ts";
import { isOpen, isProbe, wasRefused } from "./breakers.ts";
import type { PendingEntry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";

/** An entry whose last event is older than this gives way to new events. */
const OLD_AFTER_MS = 10 * MINUTE;
/** The backlog still gets one place in four, so that it is worked off under any load. */
const NEW_PER_OLD = 3;
/** A request that hangs holds a connection, so its repository goes last for this long. */
const LAST_AFTER_HANG_MS = 10 * MINUTE;

interface Place {
  key: Key;
  repo: string;
  refusals: number;
  queuedAt: number;
  turn: number;
  probedAt: number;
}

export const isOld = ({ wait, lastEventAt }: PendingEntry, now: number): boolean =>
  wait.backlog === true || now - lastEventAt > OLD_AFTER_MS;

/** Puts entries in the order in which they get a tick's time, dispatches and look-ups. */
export function inOrder(ledger: Ledger, due: [Key, PendingEntry][], now: number): Key[] {
  if (due.length < 2) return due.map(([key]) => key);
  const hanging = hangingRepos(ledger, now);
  const [forced, fresh, backlog, last]: [Place[], Place[], Place[], Place[]] = [[], [], [], []];
  for (const [key, entry] of due) {
    const place = placeOf(ledger, key, entry);
    if (entry.wait.forcedAt !== undefined) forced.push(place);
    else if (hanging.has(place.repo)) last.push(place);
    // Probes are few, so they all stand in one line, where the longest unprobed goes first.
    else if (isOld(entry, now) || isProbe(ledger, key)) backlog.push(place);
    else fresh.push(place);
  }
  return [...byTurns(forced), ...mix(byTurns(fresh), byTurns(backlog), now), ...byTurns(last)];
}

/** The backlog's first place moves with the minute, so that it has its share of any rate. */
function mix(newer: Key[], older: Key[], now: number): Key[] {
  const lead = NEW_PER_OLD - (Math.floor(now / MINUTE) % (NEW_PER_OLD + 1));
  const from = (index: number): number => (index === 0 ? 0 : lead + (index - 1) * NEW_PER_OLD);
  const mixed = older.flatMap((key, index) => [...newer.slice(from(index), from(index + 1)), key]);
  return [...mixed, ...newer.slice(from(older.length))];
}

function hangingRepos({ entries }: Ledger, now: number): Set<string> {
  const repos = new Set<string>();
  for (const [key, { wait }] of entries.pending) {
    const hadNoAnswer = wait.failure?.outcome === "unknown" && wait.failure.status === undefined;
    if (hadNoAnswer && now - (wait.delay?.untilAt ?? 0) < LAST_AFTER_HANG_MS)
      repos.add(repoOf(key));
  }
  return repos;
}

function placeOf(ledger: Ledger, key: Key, entry: PendingEntry): Place {
  const { firstEventAt, failure, delay } = entry.wait;
  const repo = repoOf(key);
  // An entry whose attempt failed goes to the back.
  const sinceAt = failure && delay ? delay.untilAt : firstEventAt;
  return {
    key,
    repo,
    refusals: wasRefused(entry) ? (failure?.attempts ?? 0) : 0,
    // A probe takes the newest event, so that a crowd of refused pull requests hides no good one.
    queuedAt: isOpen(ledger, key) ? -entry.lastEventAt : sinceAt,
    turn: 0,
    probedAt: ledger.breakers.get(repo)?.refusedAt ?? 0,
  };
}

/** Oldest first, with repositories taking turns so that a busy one cannot starve the rest. */
function byTurns(places: Place[]): Key[] {
  places.sort((a, b) => a.refusals - b.refusals || a.queuedAt - b.queuedAt);
  const turnsTaken = new Map<string, number>();
  for (const place of places) {
    place.turn = turnsTaken.get(place.repo) ?? 0;
    turnsTaken.set(place.repo, place.turn + 1);
  }
  return places.sort((a, b) => a.turn - b.turn || a.probedAt - b.probedAt).map(({ key }) => key);
}
