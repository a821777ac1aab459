import { type Key, repoOf } from "../keys.ts";
import { MINUTE } from "../time.ts";
import { isOpen, wasRefused } from "./breakers.ts";
import type { PendingEntry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";

/** An entry whose last event is older than this gives way to new events. */
const BACKLOG_AFTER_MS = 10 * MINUTE;
/** The backlog still gets one place in four, so that it is worked off under any load. */
const NEW_PER_OLD = 3;

interface Place {
  key: Key;
  repo: string;
  refusals: number;
  queuedAt: number;
  turn: number;
  probedAt: number;
}

/** Puts entries in the order in which they get a tick's time, dispatches and look-ups. */
export function inOrder(ledger: Ledger, due: [Key, PendingEntry][], now: number): Key[] {
  if (due.length < 2) return due.map(([key]) => key);
  const [forced, fresh, backlog]: [Place[], Place[], Place[]] = [[], [], []];
  for (const [key, entry] of due) {
    const isOld = entry.wait.backlog || now - entry.lastEventAt > BACKLOG_AFTER_MS;
    const list = entry.wait.forcedAt !== undefined ? forced : isOld ? backlog : fresh;
    list.push(placeOf(ledger, key, entry));
  }
  const [newer, older] = [byTurns(fresh), byTurns(backlog)];
  const mixed = older.flatMap((key, index) => [
    ...newer.slice(index * NEW_PER_OLD, (index + 1) * NEW_PER_OLD),
    key,
  ]);
  return [...byTurns(forced), ...mixed, ...newer.slice(older.length * NEW_PER_OLD)];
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
