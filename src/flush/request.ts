import type { DispatchSettings } from "../config/dispatch.ts";
import { fillInputs, type Inputs } from "../config/inputs.ts";
import type { Target } from "../github/actions.ts";
import { ownerOf, shortNameOf } from "../keys.ts";
import type { PendingEntry } from "./entry.ts";

export function targetOf(
  { repository, defaultBranch, wait }: PendingEntry,
  settings: DispatchSettings,
): Target {
  if (settings.repository) return { repo: settings.repository, ref: settings.ref };
  // After a failure the branch is looked up afresh, in case it was renamed since the event.
  return {
    repo: repository.toLowerCase(),
    ref: settings.ref ?? (wait.failure ? undefined : defaultBranch),
  };
}

export function inputsOf(
  { repository, number, sha, event }: PendingEntry,
  settings: DispatchSettings,
): Inputs {
  return fillInputs(settings.inputs, {
    repository: shortNameOf(repository),
    owner: ownerOf(repository),
    full_name: repository,
    pr_number: String(number ?? ""),
    head_sha: number === undefined ? (sha ?? "") : "",
    sha: sha ?? "",
    trigger_event: event,
  });
}
