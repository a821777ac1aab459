import type { DispatchSettings } from "../config/dispatch.ts";
import type { Actions, Answer } from "../github/actions.ts";
import { accountOf } from "../github/quota.ts";
import type { Key } from "../keys.ts";
import type { Log } from "../log.ts";
import { accountFor, mayUse, noteLimits, spend, type Use } from "../queue/budget.ts";
import type { Gates } from "../queue/gates.ts";
import type { Ledger } from "../queue/ledger.ts";
import { next, type Step } from "../queue/next.ts";
import type { Deadlines } from "./deadlines.ts";

/** GitHub asks for little concurrency. This much sends a minute's dispatches in about 5 s. */
export const GITHUB_CONCURRENCY = 4;
/** After this many requests in a row have hung or failed, more would only use up the tick. */
export const MAX_UNANSWERED = 3;

interface Tools {
  gates: Gates;
  settings: DispatchSettings;
  actions: Actions;
  by: Deadlines;
  now: () => number;
  log: Log;
}

/** One tick's dealings with GitHub. It works on the claimed ledger, which is committed after. */
export class Round implements Tools {
  readonly gates: Gates;
  readonly ledger: Ledger;
  readonly settings: DispatchSettings;
  readonly actions: Actions;
  readonly by: Deadlines;
  readonly now: () => number;
  readonly log: Log;
  dispatched = 0;
  failed = 0;
  #unanswered = 0;

  constructor({ gates, settings, actions, by, now, log }: Tools) {
    this.gates = gates;
    this.ledger = gates.ledger;
    this.settings = settings;
    this.actions = actions;
    this.by = by;
    this.now = now;
    this.log = log;
  }

  /** What happens next to a key, if it is still pending. */
  stepOf(key: Key): Step | undefined {
    const entry = this.ledger.entries.pending.get(key);
    return entry && next(key, entry, this.gates, this.now());
  }

  #accountFor(repo: string): string {
    return accountFor(this.ledger, this.settings.credentials, repo);
  }

  mayUse(repo: string, use: Use): boolean {
    return mayUse(this.ledger, this.#accountFor(repo), use, this.now());
  }

  /** Makes a request, and keeps the account of its rate limit. */
  async request<T>(repo: string, use: Use, send: () => Promise<Answer<T>>): Promise<Answer<T>> {
    const { ledger, settings, now } = this;
    spend(ledger, this.#accountFor(repo), use, now());
    const answer = await send();
    noteLimits(ledger, answer, now());
    if (answer.account === accountOf(settings.credentials, repo)) ledger.accounts.delete(repo);
    else ledger.accounts.set(repo, answer.account);
    return answer;
  }

  /** Makes a request that the tick can do without, and logs a failure. */
  async read<T>(
    repo: string,
    use: Use,
    what: string,
    send: () => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    const answer = await this.request(repo, use, send);
    if (answer.kind !== "found") {
      this.log({ type: "problem", error: `Could not read ${what}. ${answer.reason}` });
    }
    return answer;
  }

  /** A read that a dispatch waits for, so it is skipped once several have had no answer. */
  async lookUp<T>(
    repo: string,
    what: string,
    send: () => Promise<Answer<T>>,
  ): Promise<Answer<T> | undefined> {
    if (this.#unanswered >= MAX_UNANSWERED) return undefined;
    const answer = await this.read(repo, "look-up", what, send);
    this.#unanswered = answer.kind === "unknown" ? this.#unanswered + 1 : 0;
    return answer;
  }
}

export const valueIn = <T>(answer: Answer<T> | undefined): T | undefined =>
  answer?.kind === "found" ? answer.value : undefined;
