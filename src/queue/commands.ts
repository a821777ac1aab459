import { asKey, EVERYTHING, inScope, type Key, subjectOf } from "../keys.ts";
import type { LogLine } from "../log.ts";
import { dropEntry } from "./drop.ts";
import { isPending } from "./entry.ts";
import { type Command, change, type Ledger } from "./ledger.ts";

/** Carries out what operators asked for. It follows the fold, so as to reach the latest events. */
export function applyCommands(ledger: Ledger, ignoreDrafts: boolean, now: number): LogLine[] {
  return ledger.commands.splice(0).flatMap((command) => {
    if (command.action === "drop") return dropScope(ledger, command);
    forceScope(ledger, command.scope, ignoreDrafts, now);
    return [];
  });
}

function forceScope(ledger: Ledger, scope: string, ignoreDrafts: boolean, at: number): void {
  const isDraft = (key: Key): boolean => ignoreDrafts && ledger.heads.get(key)?.draft === true;
  const keys = [...ledger.entries.pending.keys()].filter(
    (key) => inScope(key, scope) && !isDraft(key),
  );
  if (scope !== EVERYTHING && isMeantItself(ledger, asKey(scope))) keys.push(asKey(scope));
  for (const key of keys) change(ledger, key, { type: "forced", at });
}

/**
 * Whether a flush that names this key refreshes it whatever its state. A repository's name also
 * stands for its default branch, which is sent again only if its last run came to nothing.
 */
function isMeantItself({ entries, badEnds }: Ledger, key: Key): boolean {
  const { kind } = subjectOf(key);
  if (kind === "branch") return badEnds.has(key) || entries.get(key)?.sent?.dryRun === true;
  return kind === "pull" || entries.has(key);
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
