import type { SiteSettings } from "../config/site-settings.ts";
import type { Summary } from "../queue/summary.ts";
import { HEARTBEAT, type Heartbeat } from "../tick/heartbeat.ts";
import type { Site } from "../tick/site.ts";
import { LEDGER_FORMAT, LEDGER_KEY, summaryIn } from "../tick/stored-ledger.ts";
import { duration, MINUTE } from "../time.ts";
import { counted } from "../words.ts";
import { type Fault, reader } from "./view.ts";

const SILENT_MS = 10 * MINUTE;
const FAILING_MS = 10 * MINUTE;
const OVERDUE_MS = 30 * MINUTE;

export interface Problem {
  code: "settings" | "store" | "unreadable" | "ticks" | "failing" | "overdue";
  /** Public: it names no repository and quotes no setting. */
  reason: string;
  /** For operators only: the cause and the fix. */
  detail?: string | undefined;
}

export interface Vitals {
  summary: Summary | undefined;
  heartbeat: Heartbeat | undefined;
  faults: Fault[];
}

/** `/health` is public, so it reads the heartbeat and the ledger's metadata, and nothing large. */
export async function readVitals(site: Site): Promise<Vitals> {
  const { faults, attempt } = reader(site);
  const [metadata, heartbeat] = await Promise.all([
    attempt((store) => store.readMetadata(LEDGER_KEY)),
    attempt((store) => store.read(HEARTBEAT.key, HEARTBEAT)),
  ]);
  if (metadata && !(Number(metadata.format) <= LEDGER_FORMAT)) {
    faults.push({ unreadable: true, message: "The ledger is of no format that is known here." });
  }
  return { summary: summaryIn(metadata), heartbeat: heartbeat?.value, faults };
}

export function problemsOf(
  { summary, heartbeat, faults }: Vitals,
  settings: SiteSettings,
  now: number,
): Problem[] {
  const problems: Problem[] = settings.errors.map(({ variable, message }) => ({
    code: "settings",
    reason: `The setting ${variable} is missing or wrong.`,
    detail: `${message} Then redeploy.`,
  }));

  const detail = faults.find((fault) => fault.unreadable)?.message ?? heartbeat?.unreadable[0];
  if (detail)
    problems.push({ code: "unreadable", reason: "A stored document cannot be read.", detail });
  const fault = faults.find((each) => !each.unreadable);
  if (fault) {
    const fix = "Check Netlify's status page. What is recorded keeps until Blobs is back.";
    const reason = "The store does not answer.";
    return [...problems, { code: "store", reason, detail: `${fault.message}. ${fix}` }];
  }

  if (!heartbeat || now - heartbeat.at > SILENT_MS) {
    problems.push({
      code: "ticks",
      reason: `No tick has completed ${heartbeat ? `for ${duration(now - heartbeat.at)}` : "yet"}.`,
      detail:
        "Ticks run every minute, on the published deploy only. The flush function's log says " +
        "why one failed. Until then, `debouncer flush` sends what waits.",
    });
  }

  const { failing, due } = summary ?? {};
  if (failing && now - failing.sinceAt >= FAILING_MS) {
    const reason = `Dispatches keep failing, for ${counted(failing.count, "pull request")}.`;
    problems.push({ code: "failing", reason });
  }
  if (due && now - due.sinceAt > OVERDUE_MS) {
    const reason = `Refreshes are over ${duration(OVERDUE_MS)} late, with ${due.count} due.`;
    problems.push({ code: "overdue", reason });
  }
  return problems;
}
