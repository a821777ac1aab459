import { hash, randomUUID } from "node:crypto";
import { RUN_EVENTS } from "../config/events.ts";
import type { IntakeSettings } from "../config/intake.ts";
import { branchKey, commitKey, type Key, pullKey } from "../keys.ts";
import {
  type About,
  MAX_IDS_PER_MARK,
  type Mark,
  type MarkBody,
  type MarkName,
  markKey,
  UNSCREENED,
} from "../store/marks.ts";
import { SECOND } from "../time.ts";
import { aboutOf } from "./about.ts";
import { judge } from "./filter.ts";
import type { Payload } from "./payload.ts";

/** The actions that move a pull request's head, or change whether it is open or a draft. */
const CHANGES_OF_STATE = new Set([
  "opened",
  "synchronize",
  "reopened",
  "closed",
  "converted_to_draft",
  "ready_for_review",
]);

/** It only lands what people have approved, however often it does so. */
const MERGE_QUEUE = "github-merge-queue";

export interface Delivery {
  id: string;
  event: string;
  payload: Payload;
  at: number;
}

export interface Plan {
  /** The pull requests, or else the commit or the branch, that the delivery is about. */
  keys: Key[];
  /** One mark, or none. Only a suite that lists more pull requests than a name holds has more. */
  marks: Pick<Mark, "key" | "name" | "body">[];
  /** Why no run is promised. */
  reason?: string | undefined;
}

/** Turns a verified delivery into the marks to write. It does no I/O. */
export function planDelivery(delivery: Delivery, settings: IntakeSettings): Plan {
  const { id, event, payload, at } = delivery;
  const { repository } = payload;
  const about = aboutOf(event, payload);
  if (!about || !repository) {
    const reason = RUN_EVENTS.includes(event)
      ? "the payload names no repository, or no pull request or commit"
      : `${event} events start no run`;
    return { keys: [], marks: [], reason };
  }
  const repo = repository.full_name.toLowerCase();
  const keys = keysOf(repo, event, about);
  if (settings.allowed && !settings.allowed(repo)) {
    return { keys, marks: [], reason: `${repo} is not in ALLOWED_REPOSITORIES` };
  }
  const { effect, reason, onDispatchRef } = judge(event, payload, about, settings);
  if (effect === "feed-only" && !settings.feed) return { keys, marks: [], reason };

  const body: MarkBody = {
    lastEventAt: at,
    nonce: randomUUID(),
    event,
    action: payload.action,
    deliveryId: id,
    repository: repository.full_name,
    repositoryId: repository.id,
    repositoryUpdatedAt: repository.updated_at,
    defaultBranch: repository.default_branch,
    head: headOf(delivery),
    branch: digestOf(payload.pull_request?.head?.ref ?? payload.check_suite?.head_branch),
    before: event === "push" ? payload.before : undefined,
    // A suite's sender is whoever pushed. A status's sender is the CI that set it.
    pusher: about.topic === "checks" ? botOf(payload.commit?.author ?? payload.sender) : undefined,
    namesHead: namesHead(payload, about) || undefined,
    onDispatchRef,
  };
  const name: MarkName =
    effect === "feed-only"
      ? { ...about, sha: event === "push" ? undefined : about.sha, repo, effect }
      : { ...about, repo, effect, ...distinctionsOf(payload, about, body, settings) };
  const marks: Plan["marks"] = [];
  for (let from = 0; from === 0 || from < about.ids.length; from += MAX_IDS_PER_MARK) {
    const part = { ...name, ids: about.ids.slice(from, from + MAX_IDS_PER_MARK) };
    marks.push({ key: markKey(part, at), name: part, body });
  }
  return { keys, marks, reason };
}

/** What keeps this delivery's mark from being overwritten by one that tells the tick less. */
function distinctionsOf(
  { sender }: Payload,
  { topic, ids }: About,
  { event, action = "", head, branch }: MarkBody,
  { events }: IntakeSettings,
): Pick<MarkName, "bot" | "changedAt" | "variant"> {
  const changesState =
    event === "push" || (event === "pull_request" && CHANGES_OF_STATE.has(action));
  const isBareCi = topic === "checks" && ids.length === 0;
  const parts = [
    events === undefined && `${UNSCREENED}-${digestOf(`${event}.${action}`, 12)}`,
    changesState && action,
    isBareCi && (event === "status" ? event : branch),
  ];
  return {
    bot: event === "check_suite" ? undefined : botOf(sender),
    changedAt: changesState ? head?.at : undefined,
    variant: parts.filter(Boolean).join("-") || undefined,
  };
}

const namesHead = ({ check_suite: suite }: Payload, { ids, sha }: About): boolean =>
  ids.length > 0 &&
  (suite?.pull_requests?.every(
    (each) => !ids.includes(each?.number ?? 0) || each?.head?.sha === sha,
  ) ??
    false);

const digestOf = (name: string | undefined, length = 4): string | undefined =>
  name === undefined ? undefined : hash("sha1", name).slice(0, length);

function keysOf(repo: string, event: string, { topic, ids, sha }: About): Key[] {
  if (event === "push") return [branchKey(repo)];
  if (topic !== "pull" && topic !== "checks") return [];
  return ids.length === 0 && sha ? [commitKey(repo, sha)] : ids.map((id) => pullKey(repo, id));
}

function botOf(user: Payload["sender"]): string | undefined {
  if (user?.type !== "Bot") return undefined;
  const bot = /^([\w-]{1,60})(\[bot\])?$/.exec(user.login?.toLowerCase() ?? "")?.[1];
  return bot === MERGE_QUEUE ? undefined : bot;
}

function headOf({ event, payload, at }: Delivery): MarkBody["head"] {
  const { pull_request: pull, issue, repository } = payload;
  if (event === "push") {
    const pushedAt = repository?.pushed_at;
    return { at: pushedAt === undefined ? at : pushedAt * SECOND, closed: false };
  }
  if (issue?.draft !== undefined && issue.updated_at !== undefined) {
    return { at: issue.updated_at, closed: issue.state === "closed", draft: issue.draft };
  }
  if (!pull?.head?.sha) return undefined;
  // A head that is the base's own commit is ours, whichever repository offers it.
  const fork = pull.head.repo?.id !== pull.base?.repo?.id && pull.head.sha !== pull.base?.sha;
  const closed = pull.state === "closed";
  return { at: pull.updated_at ?? at, fork, closed, draft: pull.draft };
}
