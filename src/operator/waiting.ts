import type { DispatchSettings } from "../config/dispatch.ts";
import type { PendingEntry } from "../flush/entry.ts";
import type { Ledger } from "../flush/ledger.ts";
import { pauseFinder, RUNNER_WAIT_MS, type Standing, standingOf } from "../flush/policy.ts";
import { targetOf } from "../flush/request.ts";
import { loopAdvice } from "../flush/settle.ts";
import { scopeName } from "../keys.ts";
import { duration, isoTime } from "../time.ts";

export interface Waiting {
  key: string;
  /** Pending goes out by itself, held waits for something else, and failing has met an error. */
  state: "pending" | "held" | "failing";
  waitsFor: Standing["why"] | "tick" | "runner" | "rate-limit" | "resume" | "settings";
  /** Unset when only an operator can end the wait. */
  dueAt: number | undefined;
  entry: PendingEntry;
}

/** A waiting pull request as the API shows it. */
export interface WaitingRow {
  key: string;
  state: Waiting["state"];
  waitsFor: Waiting["waitsFor"];
  reason: string;
  dueAt: string | null;
  waitingSince: string;
  attempts: number;
  error: string | null;
}

/** Says what each pending entry waits for. The settings are unset while they are broken. */
export function explainer(
  ledger: Ledger,
  settings: DispatchSettings | undefined,
  now: number,
): (key: string, entry: PendingEntry) => Waiting {
  const pauseOver = pauseFinder(ledger);
  return (key, entry) => {
    const { failure, blockedAt } = entry.wait;
    const waiting = (waitsFor: Waiting["waitsFor"], dueAt?: number): Waiting => {
      const byItself = ["quiet", "max-wait", "tick"].includes(waitsFor);
      const state = failure && waitsFor !== "resume" ? "failing" : byItself ? "pending" : "held";
      return { key, entry, state, waitsFor, dueAt };
    };
    if (pauseOver(key)) return waiting("resume");
    if (!settings) return waiting("settings");
    const { why, dueAt } = standingOf(entry, settings);
    const limitedUntilAt = ledger.rateLimit?.untilAt ?? 0;
    if (limitedUntilAt > Math.max(now, dueAt)) return waiting("rate-limit", limitedUntilAt);
    if (dueAt > now) return waiting(why, dueAt);
    if (blockedAt === undefined || (why === "flush" && !settings.batch))
      return waiting("tick", dueAt);
    const ahead = settings.batch
      ? ledger.batches.get(targetOf(entry, settings).repo)
      : entry.lastSent;
    return waiting("runner", Math.max(dueAt, (ahead?.at ?? 0) + RUNNER_WAIT_MS));
  };
}

export function rowOf(
  waiting: Waiting,
  ledger: Ledger,
  settings: DispatchSettings | undefined,
): WaitingRow {
  const { key, state, waitsFor, dueAt, entry } = waiting;
  const { failure, firstEventAt } = entry.wait;
  const unknown =
    failure?.outcome === "unknown"
      ? " The outcome of the last attempt is unknown: a run may have started."
      : "";
  return {
    key,
    state,
    waitsFor,
    reason: reasonFor(waiting, ledger, settings) + unknown,
    dueAt: dueAt === undefined ? null : isoTime(dueAt),
    waitingSince: isoTime(firstEventAt),
    attempts: failure?.attempts ?? 0,
    error:
      failure?.error ?? (waitsFor === "rate-limit" ? ledger.rateLimit?.error : undefined) ?? null,
  };
}

function reasonFor(
  { key, waitsFor, entry }: Waiting,
  ledger: Ledger,
  settings: DispatchSettings | undefined,
): string {
  switch (waitsFor) {
    case "quiet":
      return `Waiting for ${duration(settings?.quietMs ?? 0)} of quiet.`;
    case "max-wait":
      return "Events keep coming, so it goes at the maximum wait.";
    case "flush":
    case "tick":
      return "Due. It goes with the next tick that has room.";
    case "hold":
      return "Checks are still running. The next suite to finish wakes it.";
    case "runner":
      return "The previous run has not started yet, and will read fresh state when it does.";
    case "loop":
      return loopAdvice(entry.wait.bot?.login ?? "", entry.streak?.count ?? 0);
    case "retry":
      return "The dispatch failed, and will be tried again.";
    case "rate-limit":
      return "GitHub's rate limit holds back every dispatch.";
    case "settings":
      return "The dispatch settings are broken. Mend them and redeploy.";
    case "resume":
      return `Paused until an operator resumes ${scopeName(pauseFinder(ledger)(key) ?? key)}.`;
  }
}
