import { type IntakeSettings, isApp } from "../config/intake.ts";
import type { Effect, Subject } from "../store/marks.ts";
import type { Payload } from "./payload.ts";

/** The events that can start a run. */
export const RUN_EVENTS: readonly string[] = [
  "pull_request",
  "issue_comment",
  "pull_request_review",
  "pull_request_review_comment",
  "pull_request_review_thread",
  "check_suite",
  "status",
];

const HEAD_MOVES = new Set(["opened", "synchronize", "reopened", "closed"]);
const NOT_FAILURES = new Set(["success", "neutral", "skipped", "pending"]);

export interface Verdict {
  effect: Effect;
  /** Why the delivery is promised no run. */
  reason?: string;
}

const nothing = (reason: string): Verdict => ({ effect: "none", reason });

export const isFailure = (conclusion: string | undefined): boolean =>
  !NOT_FAILURES.has(conclusion ?? "");

export const movesHead = (event: string, { action = "" }: Payload): boolean =>
  event === "pull_request" && HEAD_MOVES.has(action);

/** Decides what a delivery means for dispatching. */
export function judge(
  event: string,
  payload: Payload,
  subject: Subject,
  settings: IntakeSettings,
): Verdict {
  if (settings.feedOnly) return nothing("this site dispatches nothing");
  if (!RUN_EVENTS.includes(event)) return nothing(`${event} events start no run`);
  if (subject.topic === "issue") return nothing("the comment is on an issue, not a pull request");
  if (isIgnoredSender(payload, settings)) {
    const endsSuite =
      settings.waitForChecks && event === "check_suite" && payload.action === "completed";
    return {
      effect: endsSuite || movesHead(event, payload) ? "silent" : "none",
      reason: "the sender is in IGNORED_SENDERS",
    };
  }
  if (isOwnWork(payload, settings)) return nothing("it was made through the dispatching App");
  if (event === "check_suite") return judgeSuite(payload, settings);
  if (event === "status") return judgeStatus(payload, settings);
  return { effect: event === "pull_request" ? "change" : "comment" };
}

function isIgnoredSender({ sender }: Payload, { ignoredSenders }: IntakeSettings): boolean {
  const login = sender?.login?.toLowerCase() ?? "";
  return ignoredSenders.has(login) || ignoredSenders.has(login.replace("[bot]", ""));
}

function isOwnWork(
  { action, sender, comment, check_suite }: Payload,
  { appId }: IntakeSettings,
): boolean {
  // A person who edits or deletes the App's comment is not the App.
  const byAuthor =
    action === "created" || sender?.type === "Bot" || sender?.login === comment?.user?.login;
  const app = check_suite?.app ?? (byAuthor ? comment?.performed_via_github_app : undefined);
  return isApp(app, appId);
}

function judgeSuite(payload: Payload, settings: IntakeSettings): Verdict {
  if (payload.action !== "completed") return nothing("the suite has not completed");
  const branch = payload.check_suite?.head_branch;
  if (isQueueBranch(branch)) return nothing("CI in the merge queue starts no run");
  const result = isFailure(payload.check_suite?.conclusion) ? "failed" : "passed";
  if (!isDefaultBranch(branch, payload) && !isDispatchBranch(branch, payload, settings))
    return { effect: result };
  // Our own runs report here too. Only the tick can tell them from the CI of a fork whose branch has the same name.
  const reason = `CI on ${branch} starts no run, unless its commit is the head of a fork's pull request`;
  return { effect: `fork-${result}`, reason };
}

/** A status lists the branches of this repository that contain its commit, at their tip or further back. */
function judgeStatus(payload: Payload, settings: IntakeSettings): Verdict {
  for (const { name, commit } of payload.branches?.filter((branch) => branch !== undefined) ?? []) {
    const atTip = (commit?.sha ?? payload.sha) === payload.sha;
    if (
      isDefaultBranch(name, payload) ||
      isDispatchBranch(name, payload, settings) ||
      (atTip && isQueueBranch(name))
    ) {
      return nothing(`CI on ${name} starts no run`);
    }
  }
  return { effect: isFailure(payload.state) ? "failed" : "passed" };
}

const isQueueBranch = (branch = ""): boolean => branch.startsWith("gh-readonly-queue/");

const isDefaultBranch = (branch: string | undefined, { repository }: Payload): boolean =>
  branch !== undefined && branch === repository?.default_branch;

function isDispatchBranch(
  branch: string | undefined,
  { repository }: Payload,
  settings: IntakeSettings,
): boolean {
  const repo = repository?.full_name.toLowerCase();
  return (
    branch !== undefined &&
    branch === settings.dispatchBranch &&
    repo === (settings.dispatchRepository ?? repo)
  );
}
