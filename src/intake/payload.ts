import * as v from "valibot";
import { MAX_NUMBER, REPOSITORY, SHA } from "../keys.ts";

/** A field that is null, missing or of another shape reads as absent. */
function maybe<T>(
  schema: v.GenericSchema<unknown, T>,
): v.OptionalSchema<v.GenericSchema<unknown, T | undefined>, undefined> {
  return v.optional(v.fallback(v.optional(schema), undefined));
}

const Text = maybe(v.pipe(v.string(), v.maxLength(255)));
const Id = maybe(v.pipe(v.number(), v.safeInteger(), v.minValue(1)));
const IssueNumber = maybe(v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(MAX_NUMBER)));
const Sha = maybe(v.pipe(v.string(), v.regex(SHA), v.toLowerCase()));
const Time = maybe(v.pipe(v.string(), v.transform(Date.parse), v.minValue(0), v.integer()));
const Flag = maybe(v.boolean());
/** A push gives this one time in seconds. */
const Seconds = maybe(v.pipe(v.number(), v.safeInteger(), v.minValue(0), v.maxValue(1e10)));
const User = maybe(v.object({ login: Text, type: Text }));
const App = maybe(v.object({ id: Id, client_id: Text }));
const Side = maybe(v.object({ sha: Sha, ref: Text, repo: maybe(v.object({ id: Id })) }));

const Check = maybe(
  v.object({
    head_sha: Sha,
    head_branch: Text,
    conclusion: Text,
    created_at: Time,
    app: App,
    pull_requests: maybe(v.array(maybe(v.object({ number: IssueNumber, head: Side, base: Side })))),
  }),
);

/** The fields that we read, of all events. */
const Payload = v.object({
  action: Text,
  sender: User,
  repository: maybe(
    v.object({
      id: Id,
      full_name: v.pipe(v.string(), v.regex(REPOSITORY)),
      default_branch: Text,
      pushed_at: Seconds,
      updated_at: Time,
    }),
  ),
  pull_request: maybe(
    v.object({
      number: IssueNumber,
      state: Text,
      draft: Flag,
      updated_at: Time,
      head: Side,
      base: Side,
    }),
  ),
  issue: maybe(
    v.object({
      number: IssueNumber,
      pull_request: maybe(v.object({})),
      state: Text,
      draft: Flag,
      updated_at: Time,
    }),
  ),
  comment: maybe(v.object({ user: User, performed_via_github_app: App })),
  check_suite: Check,
  check_run: Check,
  workflow_run: maybe(v.object({ id: Id })),
  workflow_job: maybe(v.object({ run_id: Id })),
  sha: Sha,
  state: Text,
  commit: maybe(v.object({ author: User })),
  branches: maybe(v.array(maybe(v.object({ name: Text, commit: Side })))),
  ref: Text,
  before: Sha,
  after: Sha,
  deleted: Flag,
});

export type Payload = v.InferOutput<typeof Payload>;

export const parsePayload = (json: object): Payload => v.parse(Payload, json);
