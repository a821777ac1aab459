import { LEDGER, type Ledger } from "../flush/ledger.ts";
import { pauseFinder } from "../flush/policy.ts";
import type { Site } from "../flush/site.ts";
import { tick } from "../flush/tick.ts";
import { inScope, scopeName } from "../keys.ts";
import { load, update } from "../store/update.ts";
import { openStoreOf } from "./view.ts";

export const CONTROLS = ["pause", "resume", "flush"] as const;
export type Control = (typeof CONTROLS)[number];

export interface ControlResult {
  scope: string;
  /** False when the change was stored, but something else stands in its way. */
  effective: boolean;
  message: string;
  paused: string[];
}

/** Each is one conditional write to fields that no tick decides, so it is safe beside a running tick. */
export async function control(site: Site, action: Control, scope: string): Promise<ControlResult> {
  const { value: ledger } = await update(openStoreOf(site), LEDGER, (current) => {
    if (action === "flush") current.flushes = [...new Set([...current.flushes, scope])];
    else if (action === "pause") current.paused = [...new Set([...current.paused, scope])];
    else {
      current.paused = current.paused.filter((paused) => !inScope(paused, scope));
      current.resumedAt = site.now();
    }
    return true;
  });
  site.log({ type: "control", action, key: scope });
  const outcome =
    action === "flush" ? await flushNow(site, scope) : pauseOutcome(ledger, action, scope);
  return { scope, ...outcome, paused: ledger.paused };
}

type Outcome = Pick<ControlResult, "effective" | "message">;

function pauseOutcome(ledger: Ledger, action: Control, scope: string): Outcome {
  if (action === "pause")
    return { effective: true, message: `Paused ${scopeName(scope)}. Events are still recorded.` };
  const wider = pauseFinder(ledger)(scope);
  if (wider)
    return {
      effective: false,
      message: `${scope} is still paused, because ${scopeName(wider)} is. Resume that.`,
    };
  return {
    effective: true,
    message: `Resumed ${scopeName(scope)}. The next ticks send what is due.`,
  };
}

/** Runs a tick here and now, so that a flush works when the schedule does not. It leaves no heartbeat. */
async function flushNow(site: Site, scope: string): Promise<Outcome> {
  const { dispatched, failed, overlapped } = await tick(site);
  if (overlapped)
    return {
      effective: true,
      message: `A tick is running. The next one flushes ${scopeName(scope)}.`,
    };
  const { value: ledger } = await load(openStoreOf(site), LEDGER);
  const left = [...ledger.pending.keys()].filter((key) => inScope(key, scope)).length;
  const sent = `Sent ${dispatched} dispatch${dispatched === 1 ? "" : "es"}${failed > 0 ? `; ${failed} failed` : ""}.`;
  if (left === 0) return { effective: true, message: `${sent} Nothing is left waiting.` };
  return {
    effective: false,
    message: `${sent} ${left} still waiting; \`debouncer status\` says why.`,
  };
}
