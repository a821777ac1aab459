import type { Due } from "./policy.ts";
import { inputsOf, targetOf } from "./request.ts";
import type { Round } from "./round.ts";

/**
 * Until a workflow has accepted a dispatch in this tick, it gets one at a time, and this many failures. First attempts
 * and each kind of retry count apart, so that pull requests which GitHub refuses cannot use up the others' turns.
 */
const MAX_FAILURES = 3;

type Lane = "first" | "refused" | "unknown";

interface Probe {
  accepted: boolean;
  /** The pass in which it was last sent a dispatch. */
  pass: number;
  failures: Record<Lane, number>;
}

const laneOf = ({ entry, why }: Due): Lane =>
  (why === "flush" ? undefined : entry.wait.failure?.outcome) ?? "first";

/** Sends one dispatch for each due entry, in passes. A workflow that has accepted none gets one a pass. */
export async function sendSingles(round: Round, queue: Due[]): Promise<void> {
  const { settings } = round.tools;
  const probes = new Map<string, Probe>();
  const cleared = new Set<Due>();
  const putOff = new Set<Due>();
  let pass = 0;

  function probeOf({ entry }: Due): Probe {
    const { repo } = targetOf(entry, settings);
    const probe = probes.get(repo) ?? {
      accepted: false,
      pass: -1,
      failures: { first: 0, refused: 0, unknown: 0 },
    };
    probes.set(repo, probe);
    return probe;
  }

  async function send(due: Due): Promise<void> {
    const probe = probeOf(due);
    const lane = laneOf(due);
    const mustWait = (): boolean =>
      !probe.accepted && (probe.pass === pass || probe.failures[lane] >= MAX_FAILURES);
    if (!mustWait() && !cleared.has(due)) {
      if (!(await round.clears(due))) return;
      cleared.add(due);
    }
    if (mustWait()) {
      putOff.add(due);
      return;
    }
    probe.pass = pass;
    if (await round.dispatch(targetOf(due.entry, settings), [due], inputsOf(due.entry, settings)))
      probe.accepted = true;
    else probe.failures[lane] += 1;
  }

  for (let next = queue; next.length > 0; pass += 1) {
    const before = round.dispatches.length;
    await round.workThrough(next, send);
    if (putOff.size === 0 || round.dispatches.length === before || !round.isOpen()) return;
    const left = queue.filter((due) => putOff.has(due));
    putOff.clear();
    // Probes take the oldest and the newest by turns, so that a crowd of refused pull requests hides no good one.
    const isNewestFirst = (due: Due): boolean =>
      !probeOf(due).accepted && probeOf(due).failures[laneOf(due)] % 2 === 1;
    next = [...left.filter(isNewestFirst).reverse(), ...left.filter((due) => !isNewestFirst(due))];
  }
}
