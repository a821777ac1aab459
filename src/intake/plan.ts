import { randomUUID } from "node:crypto";
import type { IntakeSettings } from "../config/intake.ts";
import { commitKey, pullKey } from "../keys.ts";
import { MAX_IDS_PER_MARK, type MarkBody, markKey, type Subject } from "../store/marks.ts";
import { judge, movesHead, RUN_EVENTS } from "./filter.ts";
import type { Payload } from "./payload.ts";
import { subjectOf } from "./subjects.ts";

export interface Delivery {
  id: string;
  event: string;
  payload: Payload;
  at: number;
}

export interface Plan {
  /** The pull requests, or else the commit, that the delivery is about. */
  keys: string[];
  /** One mark, or none. Only a suite that lists more pull requests than a name can hold needs several. */
  marks: { key: string; body: MarkBody }[];
  /** Why no run is promised. */
  reason?: string | undefined;
}

/** Turns a verified delivery into the marks to write. It does no I/O. */
export function planDelivery({ id, event, payload, at }: Delivery, settings: IntakeSettings): Plan {
  const { repository } = payload;
  const subject = subjectOf(event, payload);
  if (!subject || !repository) {
    const incomplete = "the payload names no repository, or no pull request or commit";
    return {
      keys: [],
      marks: [],
      reason: RUN_EVENTS.includes(event) ? incomplete : `${event} events start no run`,
    };
  }
  const repo = repository.full_name.toLowerCase();
  const keys = keysOf(repo, subject);
  if (settings.allowed && !settings.allowed(repo)) {
    return { keys, marks: [], reason: `${repo} is not in ALLOWED_REPOSITORIES` };
  }
  const { effect, reason } = judge(event, payload, subject, settings);
  if (effect === "none" && !settings.feed) return { keys, marks: [], reason };

  const forTick = effect !== "none";
  // A suite's sender is whoever pushed, so a suite is nobody's own activity.
  const bot = forTick && event !== "check_suite" ? botOf(payload) : undefined;
  const movedAt =
    forTick && movesHead(event, payload) ? payload.pull_request?.updated_at : undefined;
  const body: MarkBody = {
    lastEventAt: at,
    nonce: randomUUID(),
    event,
    deliveryId: id,
    repository: repository.full_name,
    defaultBranch: repository.default_branch,
    head: headOf(payload, at),
    context: payload.context,
    unscreened: settings.allowed ? undefined : true,
  };
  const marks: Plan["marks"] = [];
  for (let from = 0; from === 0 || from < subject.ids.length; from += MAX_IDS_PER_MARK) {
    const ids = subject.ids.slice(from, from + MAX_IDS_PER_MARK);
    marks.push({
      key: markKey({ repo, topic: subject.topic, ids, sha: subject.sha, effect, bot, movedAt }, at),
      body,
    });
  }
  return { keys, marks, reason };
}

function keysOf(repo: string, { topic, ids, sha }: Subject): string[] {
  if (topic !== "pull" && topic !== "checks") return [];
  return ids.length === 0 && sha
    ? [commitKey(repo, sha)]
    : ids.map((number) => pullKey(repo, number));
}

function botOf({ sender }: Payload): string | undefined {
  if (sender?.type !== "Bot") return undefined;
  return /^([\w-]{1,60})(\[bot\])?$/.exec(sender.login?.toLowerCase() ?? "")?.[1];
}

function headOf({ pull_request: pull }: Payload, receivedAt: number): MarkBody["head"] {
  if (!pull?.head?.sha) return undefined;
  // A head that is the base's own commit is ours, whichever repository offers it.
  const fork = pull.head.repo?.id !== pull.base?.repo?.id && pull.head.sha !== pull.base?.sha;
  return { at: pull.updated_at ?? receivedAt, fork, closed: pull.state === "closed" };
}
