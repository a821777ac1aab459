import type { Score } from "./compare.ts";

/** A difference in runs that is too small to choose by. */
const SAME_RUNS = 1.02;
/** The free plan's credits, past which Netlify pauses a team's sites. */
const FREE_CREDITS = 300;
const OVERLOADED_SECONDS = 600;

/**
 * The settings that refresh soonest without more runs than the defaults, which come first in
 * `ours`. Batching takes another workflow, so it is offered only where the defaults fall behind.
 */
export function recommend([defaults, ...others]: Score[]): Score {
  if (!defaults) throw new Error("There are no settings to choose from.");
  const isOverloaded = defaults.p95DelaySeconds > OVERLOADED_SECONDS;
  const suits = ({ settings, runs, missed, creditsPerMonth }: Score): boolean =>
    (isOverloaded || !settings?.DISPATCH_BATCH) &&
    runs <= SAME_RUNS * defaults.runs &&
    missed <= defaults.missed &&
    (creditsPerMonth <= FREE_CREDITS || defaults.creditsPerMonth > FREE_CREDITS);
  const delayOf = (score: Score): number =>
    isOverloaded ? score.p95StartSeconds : score.medianStartSeconds;
  const [best = defaults] = [defaults, ...others.filter(suits)].sort(
    (a, b) => delayOf(a) - delayOf(b) || a.runs - b.runs,
  );
  return best;
}
