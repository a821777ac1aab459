import { EVERYTHING, inScope, repoOf, scopeName } from "../keys.ts";
import { gatesOf } from "../queue/gates.ts";
import { type Command, change, type Ledger } from "../queue/ledger.ts";
import { currentKey } from "../queue/repositories.ts";
import { load, update } from "../store/update.ts";
import { deadlinesFrom } from "../tick/deadlines.ts";
import type { Site } from "../tick/site.ts";
import { ledgerOf } from "../tick/stored-ledger.ts";
import { tick } from "../tick/tick.ts";
import { lookAgain } from "../tick/wake.ts";
import { counted } from "../words.ts";
import { openStoreOf } from "./view.ts";
import { allWaiting, resumeCommand } from "./waiting.ts";

export const CONTROLS = ["pause", "resume", "flush", "drop"] as const;
export type Control = (typeof CONTROLS)[number];

export interface ControlResult {
  scope: string;
  /** False when the change was stored, but something stands in its way or it matched nothing. */
  effective: boolean;
  message: string;
  paused: string[];
}

type Outcome = Pick<ControlResult, "effective" | "message">;

/** Each is one conditional write to fields that no tick decides, so it is safe beside a tick. */
export async function control(site: Site, action: Control, typed: string): Promise<ControlResult> {
  const { now, log } = site;
  let scope = typed;
  let lifted = 0;
  const { value: ledger } = await update(openStoreOf(site), ledgerOf(site), (current) => {
    const { paused, commands } = current;
    scope = currentKey(current, typed);
    if (action === "pause") current.paused = [...new Set([...paused, scope])];
    else if (action === "resume") current.paused = paused.filter((each) => !inScope(each, scope));
    else {
      const others = commands.filter((each) => each.action !== action || each.scope !== scope);
      current.commands = [...others, { action, scope, at: now() }];
    }
    lifted = paused.length - current.paused.length;
    // Time under a pause is not lateness.
    for (const key of action === "pause" ? current.entries.pending.keys() : []) {
      if (inScope(key, scope)) change(current, key, { type: "found-due", sinceAt: undefined });
    }
    return true;
  });
  log({ type: "control", action, key: scope });
  const outcome =
    action === "pause"
      ? afterPause(site, ledger, scope)
      : action === "resume"
        ? afterResume(site, ledger, scope, lifted)
        : await carryOut(site, action, scope);
  return { scope, ...outcome, paused: ledger.paused };
}

/** A word on a scope that may be mistyped. */
function doubtAbout({ settings }: Site, ledger: Ledger, scope: string): string {
  const repo = repoOf(scope);
  if (scope === EVERYTHING || ledger.repositories.has(repo)) return "";
  return settings.allowed?.(repo) === false
    ? ` ${repo} is not in ALLOWED_REPOSITORIES: check the spelling.`
    : ` No event of ${repo} is known: check the spelling.`;
}

function afterPause(site: Site, ledger: Ledger, scope: string): Outcome {
  const undo = `Events are still recorded, and ${resumeCommand(scope)} undoes it.`;
  const message = `Paused ${scopeName(scope)}. ${undo}${doubtAbout(site, ledger, scope)}`;
  return { effective: true, message };
}

function afterResume(site: Site, ledger: Ledger, scope: string, lifted: number): Outcome {
  const wider = gatesOf(ledger, site.settings).pauseOver(scope);
  if (wider) {
    const because = `because ${scopeName(wider)} is. Run ${resumeCommand(wider)}.`;
    return { effective: false, message: `${scope} is still paused, ${because}` };
  }
  if (lifted > 0) {
    const message = `Resumed ${scopeName(scope)}. The next ticks send what is due.`;
    return { effective: true, message };
  }
  const doubt = doubtAbout(site, ledger, scope);
  const nothing = scope === EVERYTHING ? "Nothing was paused." : `${scope} was not paused.`;
  return { effective: doubt === "", message: nothing + doubt };
}

/**
 * Runs a tick here and now, so that it works when the schedule does not. It leaves no heartbeat.
 */
async function carryOut(site: Site, action: Command["action"], scope: string): Promise<Outcome> {
  let dropped = 0;
  const log: Site["log"] = (line) => {
    if (line.dropped !== undefined && inScope(String(line.key), scope)) dropped += 1;
    site.log(line);
  };
  const by = deadlinesFrom(site.now());
  const { dispatched, failed, overlapped } = await tick(
    { ...site, log },
    "operator",
    by,
    (ledger) => lookAgain(site, ledger, by.end),
  );
  if (overlapped) {
    const verb = action === "flush" ? "flushes" : "drops";
    const message = `A tick is running. The next one ${verb} ${scopeName(scope)}.`;
    return { effective: true, message };
  }

  const { value: ledger } = await load(openStoreOf(site), ledgerOf(site));
  const doubt = doubtAbout(site, ledger, scope);
  if (action === "drop") {
    const message = `Dropped ${counted(dropped, "refresh", "refreshes")} of ${scope}.${doubt}`;
    return { effective: dropped > 0 || doubt === "", message };
  }
  const gates = gatesOf(ledger, site.settings);
  if (!gates.settings) {
    return { effective: false, message: "Nothing can be sent; `debouncer status` says why." };
  }
  const left = allWaiting(gates, site.now()).filter(
    ({ key, waitsFor }) => inScope(key, scope) && waitsFor !== "draft",
  ).length;
  const results = [
    `Sent ${counted(dispatched, "dispatch", "dispatches")}`,
    site.settings.dispatch?.dryRun && "DISPATCH_DRY_RUN is on, so no run started",
    failed > 0 && `${failed} failed`,
    dropped > 0 && `${dropped} dropped, and \`debouncer why\` says why`,
  ];
  const rest =
    left === 0
      ? "Nothing is left waiting."
      : `${left} still waiting; \`debouncer status\` says why.`;
  const message = `${results.filter(Boolean).join("; ")}. ${rest}${doubt}`;
  return { effective: left === 0 && (dispatched > 0 || (dropped === 0 && !doubt)), message };
}
