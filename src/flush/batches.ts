import type { Inputs } from "../config/inputs.ts";
import type { Target } from "../github/actions.ts";
import { SECOND } from "../time.ts";
import type { Sent } from "./entry.ts";
import { type Due, runAhead } from "./policy.ts";
import { inputsOf, targetOf } from "./request.ts";
import type { Round } from "./round.ts";

/** A job matrix takes 256 jobs, and a dispatch 65,535 characters of inputs. */
const MAX_TARGETS = 256;
const MAX_INPUT_BYTES = 65_535;
/** Gathering stops early enough for a slow look-up to end and the batch still to go. */
const GATHER_MARGIN_MS = 5 * SECOND;

const batchInputs = (targets: Inputs[]): Inputs => ({ targets: JSON.stringify(targets) });
const bytesOf = (inputs: Inputs): number => Buffer.byteLength(JSON.stringify(inputs));
const EMPTY_BYTES = bytesOf(batchInputs([]));

/** Sends each target one dispatch for its due entries. One a tick, because the one just sent is waiting for a runner. */
export async function sendBatches(
  round: Round,
  queue: Due[],
  lastBatches: ReadonlyMap<string, Sent>,
): Promise<void> {
  const groups = new Map<string, { target: Target; dues: Due[] }>();
  for (const due of queue) {
    const target = targetOf(due.entry, round.tools.settings);
    const group = groups.get(target.repo) ?? { target, dues: [] };
    group.dues.push(due);
    groups.set(target.repo, group);
  }
  // One by one, because a batch's own look-ups run side by side.
  for (const { target, dues } of groups.values())
    await sendBatch(round, target, dues, lastBatches.get(target.repo));
}

async function sendBatch(
  round: Round,
  target: Target,
  dues: Due[],
  last: Sent | undefined,
): Promise<void> {
  if (!round.isOpen()) return;
  const { settings, now } = round.tools;
  // Not even a flush overtakes a waiting batch: in a concurrency group, it would cancel other pull requests' refreshes.
  const run = runAhead(last, now());
  if (run && (await round.isWaiting(run, dues))) return;

  const covers: Due[] = [];
  const targets: Inputs[] = [];
  let bytes = EMPTY_BYTES;
  let full = false;

  async function gather(due: Due): Promise<void> {
    if (!(await round.clears(due))) return;
    const inputs = inputsOf(due.entry, settings);
    bytes += bytesOf(batchInputs([inputs])) - EMPTY_BYTES + ",".length;
    full ||= covers.length === MAX_TARGETS || (bytes > MAX_INPUT_BYTES && covers.length > 0);
    if (full) return;
    covers.push(due);
    targets.push(inputs);
  }

  await round.workThrough(
    dues,
    gather,
    () => full || (covers.length > 0 && !round.isOpen(GATHER_MARGIN_MS)),
  );
  if (covers.length > 0) await round.dispatch(target, covers, batchInputs(targets));
}
