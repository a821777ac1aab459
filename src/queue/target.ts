import type { DispatchSettings } from "../config/dispatch.ts";
import { fillInputs, type Inputs } from "../config/inputs.ts";
import type { Target } from "../github/actions.ts";
import { type Key, ownerOf, repoOf, shortNameOf, subjectOf } from "../keys.ts";
import type { Entry, PendingEntry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";

export const workflowRepoOf = (key: Key, settings: DispatchSettings): string =>
  settings.repository ?? repoOf(key);

export function targetOf(
  ledger: Ledger,
  repo: string,
  members: { key: Key; entry: PendingEntry }[],
  settings: DispatchSettings,
): Target {
  const afresh = members.some(
    ({ key, entry }) => entry.wait.failure !== undefined || ledger.breakers.has(repoOf(key)),
  );
  const isRemembered = !afresh && settings.repository === undefined;
  const defaultBranch = isRemembered ? ledger.repositories.get(repo)?.defaultBranch : undefined;
  return { repo, ref: settings.ref ?? defaultBranch, afresh };
}

/** The commit that a run would be for, as far as it is known. */
export function commitOf({ heads }: Ledger, key: Key, { wait }: Entry): string | undefined {
  const subject = subjectOf(key);
  return subject.kind === "commit" ? subject.sha : (heads.currentOf(key) ?? wait?.ci?.sha);
}

export function inputsOf(
  ledger: Ledger,
  key: Key,
  entry: PendingEntry,
  settings: DispatchSettings,
): Inputs {
  const fullName = ledger.repositories.get(repoOf(key))?.fullName ?? repoOf(key);
  const subject = subjectOf(key);
  const sha = commitOf(ledger, key, entry) ?? "";
  return fillInputs(settings.inputs, {
    repository: shortNameOf(fullName),
    owner: ownerOf(fullName),
    full_name: fullName,
    pr_number: subject.kind === "pull" ? String(subject.number) : "",
    head_sha: subject.kind === "pull" ? "" : sha,
    sha,
    trigger_event: entry.event,
  });
}
