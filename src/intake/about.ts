import type { About, Topic } from "../store/marks.ts";
import type { Payload } from "./payload.ts";

type Rule = (payload: Payload) => About | undefined;

const numbered = (topic: Topic, id: number | undefined, sha?: string): About | undefined =>
  id === undefined ? undefined : { topic, ids: [id], sha };

const pull: Rule = ({ pull_request }) =>
  numbered("pull", pull_request?.number, pull_request?.head?.sha);
const issueOrPull: Rule = ({ issue }) =>
  numbered(issue?.pull_request ? "pull" : "issue", issue?.number);
const whole =
  (topic: Topic): Rule =>
  () => ({ topic, ids: [] });

/** A check also lists pull requests into other repositories, whose numbers mean nothing here. */
function checks(
  check: Payload["check_suite"],
  repositoryId: number | undefined,
): About | undefined {
  const listed = (check?.pull_requests ?? []).flatMap((each) =>
    each?.number && repositoryId && each.base?.repo?.id === repositoryId ? [each.number] : [],
  );
  if (!check?.head_sha && listed.length === 0) return undefined;
  return { topic: "checks", ids: [...new Set(listed)].sort((a, b) => a - b), sha: check?.head_sha };
}

/** What each event is about. The tick and the feed both work from this one table. */
const SUBJECTS = new Map<string, Rule>([
  ["pull_request", pull],
  ["pull_request_review", pull],
  ["pull_request_review_comment", pull],
  ["pull_request_review_thread", pull],
  ["issue_comment", issueOrPull],
  ["issues", issueOrPull],
  ["check_suite", ({ check_suite, repository }) => checks(check_suite, repository?.id)],
  ["check_run", ({ check_run, repository }) => checks(check_run, repository?.id)],
  ["status", ({ sha }) => checks({ head_sha: sha }, undefined)],
  ["workflow_run", ({ workflow_run }) => numbered("run", workflow_run?.id)],
  ["workflow_job", ({ workflow_job }) => numbered("run", workflow_job?.run_id)],
  ["push", ({ after }) => ({ topic: "repo", ids: [], sha: after })],
  ["create", whole("repo")],
  ["delete", whole("repo")],
  ["repository", whole("repo")],
  ["public", whole("repo")],
  ["release", whole("release")],
  ["label", whole("labels")],
  ["milestone", whole("milestones")],
  ["member", whole("collaborators")],
  ["team_add", whole("collaborators")],
  ["discussion", whole("discussions")],
  ["discussion_comment", whole("discussions")],
]);

export const aboutOf = (event: string, payload: Payload): About | undefined =>
  SUBJECTS.get(event)?.(payload);
