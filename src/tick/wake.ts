import { messageOf } from "../log.ts";
import type { Platform } from "../platform.ts";
import type { Ledger } from "../queue/ledger.ts";
import { listWindows, MAX_MARKS } from "../store/list-marks.ts";
import { type Mark, recentPrefixes } from "../store/marks.ts";
import type { Listed } from "../store/store.ts";
import { load } from "../store/update.ts";
import { MINUTE, SECOND } from "../time.ts";
import { type Deadlines, deadlinesFrom, LIFE_MS } from "./deadlines.ts";
import { releaseGate, takeGate } from "./gate.ts";
import { type Site, siteOn } from "./site.ts";
import { ledgerOf } from "./stored-ledger.ts";
import { type Result, takeTurn } from "./turn.ts";
import { changedMarks, readMarks } from "./unseen.ts";

/** With less than this left of its function's life, a wake makes its next turn the last. */
const LAST_TURN_MS = 18 * SECOND;
/** With less than this, it starts none. */
const SHORTEST_TURN_MS = 8 * SECOND;

/** A mark that its writer still has in hand, and need not list or read. */
export type Written = Omit<Mark, "replaces">;

/** What a wake has to fold: its own delivery's marks, or those that a listing showed to be new. */
interface News {
  written: Written[];
  listed: Listed[];
}

/**
 * Runs lean ticks for a delivery that has been answered. If it fails, the schedule does the work.
 */
export function wake(platform: Platform, written: Written[], startAt: number): Promise<void> {
  const site = siteOn(platform);
  return quietly(site, takeTurns(site, { written, listed: [] }, startAt + LIFE_MS));
}

/** For a full tick that has let go of the lease: wakes that met it have left their marks to it. */
export async function lookAgain(site: Site, ledger: Ledger, endAt: number): Promise<void> {
  if (site.settings.dispatch?.quietMs !== 0) return;
  const turns = listRecent(site, endAt).then((listed) =>
    takeTurns(site, newsIn(site, ledger, listed, []), endAt),
  );
  await quietly(site, turns);
}

const quietly = ({ log }: Site, work: Promise<void>): Promise<void> =>
  work.catch((error) => {
    log({ type: "problem", error: `A wake left its work to the schedule. ${messageOf(error)}` });
  });

/**
 * A delivery writes its mark before it tries the gate, and the holder looks for marks after it has
 * let go. So whoever finds the gate taken can stop: the holder will see the mark.
 */
async function takeTurns(site: Site, first: News | undefined, endAt: number): Promise<void> {
  const { openStore, now } = site;
  const barren: Listed[] = [];
  let news = first;
  let isBlocked = false;
  while (news && endAt - now() > SHORTEST_TURN_MS) {
    const by = deadlinesFrom(now(), endAt);
    // The last turn leaves the gate open, so that a delivery during it wakes a successor.
    if (isBlocked || endAt - now() < LAST_TURN_MS) {
      await leanTick(site, news, by);
      return;
    }
    if (!(await takeGate(openStore(by.list), by.lastDispatch, now))) return;
    let listing: Promise<Listed[]> | undefined;
    // Letting go and looking again need not wait for the turn's last write, which is a large one.
    const letGo = (): Promise<Listed[]> =>
      (listing ??= releaseGate(openStore(by.settle)).then(() => listRecent(site, endAt)));
    const result = await leanTick(site, news, by, letGo).finally(letGo);
    isBlocked = result.overlapped;
    barren.push(...result.barren);
    news = newsIn(site, result.snapshot.value, await letGo(), barren);
  }
}

/** Should the listing fail, the schedule finds the marks. */
function listRecent({ openStore, now }: Site, endAt: number): Promise<Listed[]> {
  const store = openStore(deadlinesFrom(now(), endAt).list);
  return listWindows(store, recentPrefixes(now(), MINUTE / 2)).catch(() => []);
}

function newsIn(site: Site, ledger: Ledger, all: Listed[], barren: Listed[]): News | undefined {
  const passedOver = new Set(barren.map(({ key, etag }) => key + etag));
  const listed = all.filter(({ key, etag }) => !passedOver.has(key + etag));
  return changedMarks(ledger, listed, site.settings).length > 0
    ? { listed, written: [] }
    : undefined;
}

/**
 * Folds new marks and dispatches. It follows no runs, sweeps nothing and leaves no heartbeat.
 * `barren` holds the listed marks that gave nothing when read, and are not worth another turn.
 */
export async function leanTick(
  site: Site,
  { listed, written }: News,
  by: Deadlines,
  beforeSettling?: () => void,
): Promise<Result & { barren: Listed[] }> {
  const { openStore, settings, now } = site;
  const store = openStore(by.read);
  const stored = await load(store, ledgerOf(site));
  const { seen } = stored.value;
  const changed = changedMarks(stored.value, [...written, ...listed], settings).slice(0, MAX_MARKS);
  // Where another version of our own mark is already folded, only the store knows which is later.
  const inHand = written.filter((mark) => changed.includes(mark) && !seen.has(mark.key));
  const toRead = changed.filter((blob) => !inHand.some((mark) => mark === blob));
  const read = await readMarks(store, stored.value, toRead, () => now() >= by.lastRead);
  const marks = [...inHand.map((mark) => ({ ...mark, replaces: undefined })), ...read.marks];
  const result = await takeTurn(site, { kind: "wake", stored, marks, by }, beforeSettling);
  const fruitful = new Set(marks.map(({ key }) => key));
  return { ...result, barren: toRead.filter(({ key }) => !fruitful.has(key)) };
}
