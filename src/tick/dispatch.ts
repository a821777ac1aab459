import type { Inputs } from "../config/inputs.ts";
import { type Key, repoOf } from "../keys.ts";
import { isProbe, UNPROCESSABLE } from "../queue/breakers.ts";
import { dispatchesLeft } from "../queue/gates.ts";
import { type Attempt, type Member, recordAccepted, recordFailure } from "../queue/outcomes.ts";
import { inputsOf, targetOf, workflowRepoOf } from "../queue/target.ts";
import { GITHUB_CONCURRENCY, MAX_UNANSWERED, type Round, valueIn } from "./round.ts";

/** A job matrix takes 256 jobs, and a dispatch 65,535 characters of inputs. */
const MAX_TARGETS = 256;
const MAX_INPUT_BYTES = 65_535;

const batchInputs = (targets: Inputs[]): Inputs => ({ targets: JSON.stringify(targets) });
const bytesOf = (inputs: Inputs): number => Buffer.byteLength(JSON.stringify(inputs));
const EMPTY_BYTES = bytesOf(batchInputs([]));

/** The entries that may share one dispatch. A single dispatch is a batch of one. */
interface Group {
  keys: Key[];
  workflowRepo: string;
  /** Whose trouble it would be: the events' repository, or for a batch or probe, the workflow. */
  source: string;
}

/** Sends a tick's dispatches, a few at a time. */
export class Dispatcher {
  readonly #round: Round;
  /** Until a source has had a dispatch accepted, it gets one at a time. */
  readonly #accepted = new Set<string>();
  readonly #inFlight = new Set<string>();
  /** By workflow: attempts since the last accepted one that say nothing about their source. */
  readonly #unanswered = new Map<string, number>();

  constructor(round: Round) {
    this.#round = round;
  }

  /** Dispatches those of these entries that are ready, in order. */
  async send(keys: Key[]): Promise<void> {
    const { ledger, settings, by, now } = this.#round;
    const waiting = this.#groupsOf(keys);
    const active = new Set<Promise<unknown>>();
    const mayStart = ({ source }: Group): boolean =>
      this.#accepted.has(source) || !this.#inFlight.has(source);

    for (;;) {
      const hasRoom = now() < by.lastDispatch && active.size < GITHUB_CONCURRENCY;
      const index = hasRoom ? waiting.findIndex(mayStart) : -1;
      // A group may overtake others only if the minute has dispatches left for them too.
      const mayGo = index >= 0 && index < dispatchesLeft(ledger, settings, by.start);
      const [group] = mayGo ? waiting.splice(index, 1) : [];
      if (!group && active.size === 0) return;
      if (!group) await Promise.race(active);
      else {
        const members = this.#membersOf(group);
        if (members.length === 0) continue;
        const sending = this.#dispatch(group, members).finally(() => active.delete(sending));
        active.add(sending);
      }
    }
  }

  #groupsOf(keys: Key[]): Group[] {
    const { ledger, settings } = this.#round;
    const groups = new Map<string, Group>();
    for (const key of keys) {
      const workflowRepo = workflowRepoOf(key, settings);
      const isShared = settings.batch || isProbe(ledger, key);
      const source = isShared ? `workflow of ${workflowRepo}` : repoOf(key);
      const id = settings.batch ? workflowRepo : key;
      const group = groups.get(id) ?? { keys: [], workflowRepo, source };
      group.keys.push(key);
      groups.set(id, group);
    }
    return [...groups.values()];
  }

  /** As many of a group's entries as are ready and fit into one dispatch. */
  #membersOf({ keys, workflowRepo }: Group): (Member & { inputs: Inputs })[] {
    const { ledger, settings } = this.#round;
    if ((this.#unanswered.get(workflowRepo) ?? 0) >= MAX_UNANSWERED) return [];
    const members: (Member & { inputs: Inputs })[] = [];
    let bytes = EMPTY_BYTES;
    for (const key of keys) {
      const step = this.#round.stepOf(key);
      const entry = ledger.entries.pending.get(key);
      if (!entry || step?.do !== "dispatch") continue;
      const inputs = inputsOf(ledger, key, entry, settings);
      if (keys.length > 1) bytes += bytesOf(batchInputs([inputs])) - EMPTY_BYTES + ",".length;
      if (members.length === MAX_TARGETS || (bytes > MAX_INPUT_BYTES && members.length > 0)) break;
      members.push({ key, entry, why: step.why, inputs });
    }
    return members;
  }

  async #dispatch(
    { workflowRepo, source }: Group,
    members: (Member & { inputs: Inputs })[],
  ): Promise<void> {
    const round = this.#round;
    const { ledger, settings, actions, log } = round;
    const all = members.map(({ inputs }) => inputs);
    const inputs = settings.batch ? batchInputs(all) : (all[0] ?? {});
    const target = targetOf(ledger, workflowRepo, members, settings);
    const attempt: Attempt = { workflowRepo, members, at: round.now() };

    ledger.minute.dispatches += 1;
    this.#inFlight.add(source);
    const answer = settings.dryRun
      ? undefined
      : await round.request(workflowRepo, "dispatch", () => actions.dispatch(target, inputs));
    this.#inFlight.delete(source);

    const failure = answer?.kind === "found" ? undefined : answer;
    for (const { key, entry, why, inputs } of members) {
      log({
        type: "dispatch",
        key,
        outcome: settings.dryRun ? "dry-run" : (failure?.kind ?? "started"),
        why,
        waitedMs: attempt.at - entry.wait.firstEventAt,
        inputs,
        run: valueIn(answer)?.url,
        error: failure?.reason,
      });
    }
    if (!failure) {
      round.dispatched += 1;
      this.#accepted.add(source);
      this.#unanswered.delete(workflowRepo);
      for (const line of recordAccepted(ledger, attempt, valueIn(answer), settings.batch))
        log(line);
      return;
    }
    round.failed += 1;
    if (failure.kind !== "refused" || failure.status !== UNPROCESSABLE) {
      this.#unanswered.set(workflowRepo, (this.#unanswered.get(workflowRepo) ?? 0) + 1);
    }
    if (failure.kind === "rate-limited") return;
    // A back-off counts from the tick's start, so that it ends before a tick and not just after.
    const { kind: outcome, status, reason: error } = failure;
    recordFailure(ledger, { ...attempt, at: round.by.start }, { outcome, status, error });
  }
}
