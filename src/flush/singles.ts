import type { Due } from "./policy.ts";
import { inputsOf, targetOf } from "./request.ts";
import type { Round } from "./round.ts";

/**
 * Until a workflow has accepted a dispatch in this tick, it gets one at a time, and only so many failures. Retries
 * have a count of their own, so that pull requests which GitHub refuses cannot use up the turns of new ones.
 */
const MAX_FAILURES = { first: 3, retry: 1 };

interface Probe {
  accepted: boolean;
  failures: typeof MAX_FAILURES;
  inFlight?: Promise<void> | undefined;
}

/** Sends one dispatch for each due entry. */
export async function sendSingles(round: Round, queue: Due[]): Promise<void> {
  const { settings } = round.tools;
  const probes = new Map<string, Probe>();

  async function send(due: Due): Promise<void> {
    const target = targetOf(due.entry, settings);
    const probe = probes.get(target.repo) ?? { accepted: false, failures: { first: 0, retry: 0 } };
    probes.set(target.repo, probe);
    const lane = due.entry.wait.failure && due.why !== "flush" ? "retry" : "first";
    const isGivenUp = (): boolean => !probe.accepted && probe.failures[lane] >= MAX_FAILURES[lane];

    if (isGivenUp() || !(await round.clears(due))) return;
    while (!probe.accepted && probe.inFlight) await probe.inFlight;
    if (isGivenUp()) return;
    probe.inFlight = round.dispatch(target, [due], inputsOf(due.entry, settings)).then((accepted) => {
      if (accepted) probe.accepted = true;
      else probe.failures[lane] += 1;
      probe.inFlight = undefined;
    });
    await probe.inFlight;
  }

  await round.workThrough(queue, send);
}
