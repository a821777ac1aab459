import type { SiteSettings } from "../config/site.ts";
import { duration, MINUTE } from "../time.ts";
import type { View } from "./view.ts";
import { explainer } from "./waiting.ts";

const SILENT_MS = 10 * MINUTE;
const FAILING_MS = 10 * MINUTE;
const OVERDUE_MS = 30 * MINUTE;

export interface Problem {
  code: "settings" | "store" | "unreadable" | "ticks" | "failing" | "overdue";
  /** Public: it names no repository and quotes no setting. */
  reason: string;
  /** For operators only. */
  detail?: string | undefined;
}

export function problemsOf(
  { ledger, heartbeat, faults }: View,
  settings: SiteSettings,
  now: number,
): Problem[] {
  const problems: Problem[] = settings.errors.map(({ variable, message }) => ({
    code: "settings",
    reason: `The setting ${variable} is missing or wrong.`,
    detail: `${message} Then redeploy.`,
  }));

  const unreadable = faults.find((fault) => fault.unreadable)?.message ?? heartbeat?.unreadable[0];
  if (unreadable)
    problems.push({
      code: "unreadable",
      reason: "A stored document cannot be read.",
      detail: unreadable,
    });
  const fault = faults.find((each) => !each.unreadable);
  if (fault)
    return [
      ...problems,
      { code: "store", reason: "The store does not answer.", detail: fault.message },
    ];

  if (!heartbeat || now - heartbeat.at > SILENT_MS) {
    const reason = heartbeat
      ? `No tick has completed for ${duration(now - heartbeat.at)}.`
      : "No tick has completed yet.";
    const detail =
      "Ticks run every minute, on the published deploy only. The flush function's log says why one failed.";
    problems.push({ code: "ticks", reason, detail });
  }

  const explain = explainer(ledger, settings.dispatch, now);
  const active = [...ledger.pending]
    .map(([key, entry]) => explain(key, entry))
    .filter(({ waitsFor }) => waitsFor !== "resume" && waitsFor !== "settings");
  const failing = active.filter(
    ({ entry }) => now - (entry.wait.failure?.sinceAt ?? now) >= FAILING_MS,
  );
  if (failing[0]) {
    const detail = `${failing[0].key}: ${failing[0].entry.wait.failure?.error}`;
    problems.push({
      code: "failing",
      reason: `Dispatches keep failing, for ${count(failing)}.`,
      detail,
    });
  }
  const overdue = active.filter(({ waitsFor, dueAt = now, entry }) => {
    // A rate limit moves the due time on, however long the entry has waited.
    const sinceAt = waitsFor === "rate-limit" ? entry.lastEventAt : dueAt;
    return now - Math.max(sinceAt, ledger.resumedAt) > OVERDUE_MS;
  });
  if (overdue[0]) {
    const reason = `Refreshes are over ${duration(OVERDUE_MS)} late, for ${count(overdue)}.`;
    problems.push({
      code: "overdue",
      reason,
      detail: `${overdue[0].key} is one. ${ledger.rateLimit?.error ?? ""}`.trim(),
    });
  }
  return problems;
}

const count = ({ length }: unknown[]): string => `${length} pull request${length === 1 ? "" : "s"}`;
