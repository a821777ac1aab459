import { type Key, repoOf } from "../keys.ts";
import { nextMinute } from "../time.ts";
import { hasPlenty } from "./budget.ts";
import type { Failure, PendingEntry } from "./entry.ts";
import { minuteOf } from "./gates.ts";
import type { Ledger } from "./ledger.ts";
import { backOffMs } from "./timing.ts";

// A breaker for each repository that events come from keeps one that GitHub refuses down to a
// probe now and then, however many of its pull requests wait.

const REFUSALS_TO_OPEN = 3;
const PROBES_PER_MINUTE = 3;
/** The one refusal that can be about a single pull request's inputs, and not its repository. */
export const UNPROCESSABLE = 422;

export const wasRefused = ({ wait }: PendingEntry): boolean => wait.failure?.outcome === "refused";

export const isOpen = ({ breakers }: Ledger, key: Key): boolean =>
  (breakers.get(repoOf(key))?.refusals ?? 0) >= REFUSALS_TO_OPEN;

/** Whether an attempt would test a repository in doubt, and so count against its workflow. */
export const isProbe = ({ breakers }: Ledger, key: Key): boolean => breakers.has(repoOf(key));

/** The earliest time at which the breaker lets this entry be tried. */
export function probeAt(
  ledger: Ledger,
  key: Key,
  entry: PendingEntry,
  workflow: { repo: string; account: string },
  now: number,
): number {
  const breaker = ledger.breakers.get(repoOf(key));
  if (!breaker || entry.wait.forcedAt !== undefined) return 0;
  const probes = minuteOf(ledger, now).probes.get(workflow.repo) ?? 0;
  const roomAt = probes < PROBES_PER_MINUTE ? 0 : nextMinute(now);
  if (!isOpen(ledger, key)) return roomAt;
  const { refusals, refusedAt, status } = breaker;
  const triesOthers = status === UNPROCESSABLE && hasPlenty(ledger, workflow.account, now);
  const mayDiffer = !wasRefused(entry) && (triesOthers || entry.lastEventAt > refusedAt);
  return Math.max(roomAt, mayDiffer ? nextMinute(refusedAt) : refusedAt + backOffMs(refusals));
}

export function countRefusal(
  { breakers }: Ledger,
  repo: string,
  { status, error }: Pick<Failure, "status" | "error">,
  at: number,
): void {
  const { refusals = 0, sinceAt = at } = breakers.get(repo) ?? {};
  breakers.set(repo, { refusals: refusals + 1, sinceAt, refusedAt: at, status, error });
}

/** The entry's own failure or, if it has not been tried, the one that keeps it from being tried. */
export function failureOf(ledger: Ledger, key: Key, { wait }: PendingEntry): Failure | undefined {
  const breaker = ledger.breakers.get(repoOf(key));
  if (wait.failure || !breaker || !isOpen(ledger, key)) return wait.failure;
  const { status, error } = breaker;
  const sinceAt = Math.max(breaker.sinceAt, wait.firstEventAt);
  return { sinceAt, attempts: 0, outcome: "refused", status, error };
}
