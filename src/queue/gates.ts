import type { DispatchSettings } from "../config/dispatch.ts";
import type { Allowlist } from "../config/repositories.ts";
import type { SiteSettings } from "../config/site-settings.ts";
import { EVERYTHING, repoOf } from "../keys.ts";
import { Table } from "../store/table.ts";
import { MINUTE, startOf } from "../time.ts";
import type { Ledger } from "./ledger.ts";

/** All that bears on an entry besides the entry itself. */
export interface Gates {
  ledger: Ledger;
  allowed: Allowlist | undefined;
  /** Unset while any setting that decides what is sent is broken. */
  settings: DispatchSettings | undefined;
  /** Gives the widest of the pauses that cover a key or a scope. */
  pauseOver: (key: string) => string | undefined;
}

export function gatesOf(ledger: Ledger, { dispatch, allowed, events }: SiteSettings): Gates {
  const paused = new Set(ledger.paused);
  return {
    ledger,
    allowed,
    settings: allowed && events ? dispatch : undefined,
    pauseOver: (key) =>
      paused.size === 0
        ? undefined
        : [EVERYTHING, repoOf(key), key].find((each) => paused.has(each)),
  };
}

/** The counts of this minute on the wall, however many ticks it has and if their clocks differ. */
export function minuteOf(ledger: Ledger, now: number): Ledger["minute"] {
  const at = startOf(MINUTE, now);
  const isCounted = ledger.minute.at === at || ledger.minute.at === at + MINUTE;
  return isCounted ? ledger.minute : { at, dispatches: 0, probes: new Table() };
}

export const dispatchesLeft = (ledger: Ledger, settings: DispatchSettings, now: number): number =>
  Math.max(0, settings.maxPerMinute - minuteOf(ledger, now).dispatches);
