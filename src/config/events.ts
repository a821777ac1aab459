import * as v from "valibot";
import { type Env, setting, splitList } from "./env.ts";
import { nearest } from "./names.ts";

/** The events that can start a run, each with those of its actions that can. */
export const ACTIONS_BY_EVENT: Readonly<Record<string, readonly string[]>> = {
  pull_request: `assigned auto_merge_disabled auto_merge_enabled closed converted_to_draft
    demilestoned dequeued edited enqueued labeled locked milestoned opened ready_for_review
    reopened review_request_removed review_requested stacked synchronize unassigned unlabeled
    unlocked`.split(/\s+/),
  issue_comment: ["created", "deleted", "edited", "pinned", "unpinned"],
  pull_request_review: ["dismissed", "edited", "submitted"],
  pull_request_review_comment: ["created", "deleted", "edited"],
  pull_request_review_thread: ["resolved", "unresolved"],
  check_suite: ["completed"],
  status: [],
  push: [],
};

export const RUN_EVENTS: readonly string[] = Object.keys(ACTIONS_BY_EVENT);

/** Names of events, and `event.action` names. */
export type ChosenEvents = ReadonlySet<string>;

const DEFAULT_EVENTS: ChosenEvents = new Set(RUN_EVENTS.filter((event) => event !== "push"));

const NAMES = Object.entries(ACTIONS_BY_EVENT).flatMap(([event, actions]) => [
  event,
  ...actions.map((action) => `${event}.${action}`),
]);

function advice(typed: string): string {
  const meant = nearest(typed, NAMES);
  if (meant) return `Write ${meant}.`;
  const [event = ""] = typed.split(".");
  if (!RUN_EVENTS.includes(event)) return `The events are ${RUN_EVENTS.join(", ")}.`;
  const actions = ACTIONS_BY_EVENT[event]?.join(", ");
  return actions ? `The actions of ${event} are ${actions}.` : `Write ${event}: it has no actions.`;
}

const Name = v.pipe(
  v.string(),
  v.check(
    (name) => NAMES.includes(name),
    ({ input }) => `holds ${JSON.stringify(input)}, which cannot start a run. ${advice(input)}`,
  ),
);

const Events = v.pipe(
  v.string(),
  v.transform(splitList),
  v.array(Name),
  v.nonEmpty("lists nothing. Write names such as pull_request.opened, with commas between them."),
  v.transform((names) => new Set(names)),
);

export const readChosenEvents = (env: Env): ChosenEvents =>
  setting(env, "DISPATCH_EVENTS", Events) ?? DEFAULT_EVENTS;

export const isChosen = (chosen: ChosenEvents, event: string, action = ""): boolean =>
  chosen.has(event) || chosen.has(`${event}.${action}`);
