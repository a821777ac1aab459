import { asKey, EVERYTHING, inScope, subjectOf } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { dropEntry } from "./drop.ts";
import { isPending } from "./entry.ts";
import { type Command, change, type Ledger } from "./ledger.ts";

/** Carries out what operators asked for. It follows the fold, so as to reach the latest events. */
export function applyCommands(ledger: Ledger, now: number): LogLine[] {
  return ledger.commands.splice(0).flatMap((command) => {
    if (command.action === "drop") return dropScope(ledger, command);
    forceScope(ledger, command.scope, now);
    return [];
  });
}

function forceScope(ledger: Ledger, scope: string, at: number): void {
  const keys = [...ledger.entries.pending.keys()].filter((key) => inScope(key, scope));
  // With nothing waiting, a pull request is refreshed all the same, and a branch whose run failed.
  const named = scope === EVERYTHING ? undefined : asKey(scope);
  if (named && (subjectOf(named).kind === "pull" || ledger.badEnds.has(named))) keys.push(named);
  for (const key of keys) change(ledger, key, { type: "forced", at });
}

/** Events that came after the command are not what the operator meant. */
function dropScope(ledger: Ledger, { scope, at }: Command): LogLine[] {
  ledger.breakers.delete(scope);
  for (const key of ledger.badEnds.keys()) if (inScope(key, scope)) ledger.badEnds.delete(key);
  return [...ledger.entries].flatMap(([key, entry]) => {
    if (!inScope(key, scope) || entry.lastEventAt > at) return [];
    // A run that is under way is marked too, so that cancelling it does not send it again.
    const isOpen = isPending(entry) || ledger.runs.has(entry.sent?.run ?? "");
    return isOpen ? [dropEntry(ledger, key, "operator")] : [];
  });
}
