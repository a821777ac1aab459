import { isChosen, RUN_EVENTS } from "../config/events.ts";
import { type IntakeSettings, isApp } from "../config/intake.ts";
import type { About, Effect } from "../store/marks.ts";
import type { Payload } from "./payload.ts";

const NOT_FAILURES = new Set(["success", "neutral", "skipped", "pending"]);

export interface Verdict {
  effect: Effect;
  /** Why the delivery is promised no run. */
  reason?: string;
  /** It is CI on a branch named like DISPATCH_REF, in what seems to be another repository. */
  onDispatchRef?: true | undefined;
}

const nothing = (reason: string): Verdict => ({ effect: "feed-only", reason });

export const isFailure = (conclusion: string | undefined): boolean =>
  !NOT_FAILURES.has(conclusion ?? "");

/** Decides what a delivery means for dispatching. */
export function judge(
  event: string,
  payload: Payload,
  about: About,
  settings: IntakeSettings,
): Verdict {
  const { events, feedOnly } = settings;
  if (feedOnly) return nothing("this site dispatches nothing");
  if (!RUN_EVENTS.includes(event)) return nothing(`${event} events start no run`);
  if (about.topic === "issue") return nothing("the comment is on an issue, not a pull request");
  if (event === "check_suite" && payload.action !== "completed") {
    return nothing("the suite has not completed");
  }
  const isLeftOut = events !== undefined && !isChosen(events, event, payload.action);
  const leftOut = `${[event, payload.action].filter(Boolean).join(".")} is not in DISPATCH_EVENTS`;
  if (event === "push" && isLeftOut) return nothing(leftOut);
  if (event === "push" && !isPushToDefaultBranch(payload)) {
    return nothing("only a push to the default branch starts a run");
  }
  if (isLeftOut) return setAside(event, payload, settings, leftOut);
  if (isIgnoredSender(payload, settings)) {
    return setAside(event, payload, settings, "the sender is in IGNORED_SENDERS");
  }
  if (isOwnWork(payload, settings)) return nothing("it was made through the dispatching App");
  if (event === "check_suite") return judgeSuite(payload, settings);
  if (event === "status") return judgeStatus(payload, settings);
  return { effect: event === "pull_request" || event === "push" ? "change" : "comment" };
}

/** An event that starts nothing may still tell of a head, a draft or the end of a suite. */
function setAside(
  event: string,
  payload: Payload,
  { waitForChecks, ignoreDrafts }: IntakeSettings,
  reason: string,
): Verdict {
  const tells =
    event === "push" ||
    payload.pull_request?.head?.sha !== undefined ||
    (ignoreDrafts && payload.issue?.draft !== undefined) ||
    (waitForChecks && event === "check_suite");
  return { effect: tells ? "head-only" : "feed-only", reason };
}

const isPushToDefaultBranch = ({ ref, deleted, after, repository }: Payload): boolean =>
  ref === `refs/heads/${repository?.default_branch}` && !deleted && after !== undefined;

function isIgnoredSender({ sender }: Payload, { ignoredSenders }: IntakeSettings): boolean {
  const login = sender?.login?.toLowerCase() ?? "";
  return ignoredSenders.has(login) || ignoredSenders.has(login.replace("[bot]", ""));
}

function isOwnWork(payload: Payload, { appId }: IntakeSettings): boolean {
  const { action, sender, comment, check_suite } = payload;
  // A person who edits or deletes the App's comment is not the App.
  const byAuthor =
    action === "created" || sender?.type === "Bot" || sender?.login === comment?.user?.login;
  const app = check_suite?.app ?? (byAuthor ? comment?.performed_via_github_app : undefined);
  return isApp(app, appId);
}

function judgeSuite(payload: Payload, settings: IntakeSettings): Verdict {
  const branch = payload.check_suite?.head_branch;
  if (isQueueBranch(branch)) return nothing("CI in the merge queue starts no run");
  const result = isFailure(payload.check_suite?.conclusion) ? "failed" : "passed";
  if (!isOurBranch(branch, payload, settings)) {
    return { effect: result, onDispatchRef: isDispatchRef(branch, settings) || undefined };
  }
  // Our own runs report here too. Only the tick can tell them from a fork's CI on a like branch.
  const reason = `CI on ${branch} starts no run, unless its commit heads a fork's pull request`;
  return { effect: `fork-${result}`, reason };
}

/** A status lists this repository's branches that hold its commit, at their tip or further back. */
function judgeStatus(payload: Payload, settings: IntakeSettings): Verdict {
  const branches = payload.branches?.filter((branch) => branch !== undefined) ?? [];
  for (const { name, commit } of branches) {
    const atTip = (commit?.sha ?? payload.sha) === payload.sha;
    if (isOurBranch(name, payload, settings) || (atTip && isQueueBranch(name))) {
      return nothing(`CI on ${name} starts no run`);
    }
  }
  const onDispatchRef = branches.some(({ name }) => isDispatchRef(name, settings)) || undefined;
  return { effect: isFailure(payload.state) ? "failed" : "passed", onDispatchRef };
}

const isQueueBranch = (branch = ""): boolean => branch.startsWith("gh-readonly-queue/");

const isDispatchRef = (branch: string | undefined, settings: IntakeSettings): boolean =>
  branch !== undefined && branch === settings.dispatchBranch;

/** The default branch, or the one that our runs are on. */
function isOurBranch(
  branch: string | undefined,
  { repository }: Payload,
  settings: IntakeSettings,
): boolean {
  if (branch !== undefined && branch === repository?.default_branch) return true;
  const repo = repository?.full_name.toLowerCase();
  return isDispatchRef(branch, settings) && repo === (settings.dispatchRepository ?? repo);
}
