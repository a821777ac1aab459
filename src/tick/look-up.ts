import pMap from "p-map";
import type { Jobs } from "../github/runs.ts";
import { type Key, repoOf } from "../keys.ts";
import { dropEntry } from "../queue/drop.ts";
import { dispatchesLeft } from "../queue/gates.ts";
import { change } from "../queue/ledger.ts";
import { recordFailure } from "../queue/outcomes.ts";
import { parseRunKey, recordJobs, runUrl } from "../queue/runs.ts";
import { workflowRepoOf } from "../queue/target.ts";
import { GITHUB_CONCURRENCY, type Round, valueIn } from "./round.ts";

/** An entry's questions: its pull request, its own run, a batch ahead of it, and its checks. */
const MAX_QUESTIONS = 5;

/** Asks GitHub what `next` needs to know about these entries, and writes the answers into them. */
export async function lookUpAll(round: Round, keys: Key[]): Promise<void> {
  // All the entries of a batch ask about the same run.
  const jobsByRun = new Map<string, Promise<Jobs | undefined>>();
  // Reading more pull requests than the minute can send would spend the requests of later ones.
  const { ledger, settings, by } = round;
  let pullsLeft = settings.batch ? keys.length : dispatchesLeft(ledger, settings, by.start);

  async function lookUp(key: Key): Promise<void> {
    for (let count = 0; count < MAX_QUESTIONS && round.now() < by.lastLookUp; count += 1) {
      const step = round.stepOf(key);
      if (step?.do === "drop") round.log(dropEntry(ledger, key, step.reason));
      else if (step?.do === "read-run") await readRun(round, key, step.run, jobsByRun);
      else if (step?.do === "read-checks") await readChecks(round, key, step.sha);
      else if (step?.do !== "read-pull" || --pullsLeft < 0) return;
      else if (!(await readPull(round, key, step.number))) return;
    }
  }

  if (keys.length > 0) await pMap(keys, lookUp, { concurrency: GITHUB_CONCURRENCY });
}

async function readRun(
  round: Round,
  key: Key,
  run: string,
  jobsByRun: Map<string, Promise<Jobs | undefined>>,
): Promise<void> {
  const { ledger, actions, settings, now, log } = round;
  const { repo, id } = parseRunKey(run);
  const read = (): ReturnType<typeof actions.readJobs> => actions.readJobs(repo, id);
  const jobs = jobsByRun.get(run) ?? round.lookUp(repo, `run ${id} of ${repo}`, read).then(valueIn);
  jobsByRun.set(run, jobs);

  const waitsForRunner = (): boolean => ledger.entries.get(key)?.wait?.delay?.reason === "runner";
  const waitedBefore = waitsForRunner();
  recordJobs(ledger, key, run, await jobs, settings, now());
  const url = runUrl(ledger, run);
  if (!ledger.entries.pending.has(key)) {
    const id = ledger.entries.get(key)?.deliveryId;
    log({ type: "skip", key, id, reason: "the previous run started after it", run: url });
  } else if (waitsForRunner() && !waitedBefore) {
    log({ type: "hold", key, reason: "the previous run has not started", run: url });
  }
}

/** Checks that cannot be read hold nothing back. */
async function readChecks(round: Round, key: Key, sha: string): Promise<void> {
  const repo = repoOf(key);
  const what = `the checks of ${key}, which takes the permission Checks: read or Actions: read`;
  const answer = await round.lookUp(repo, what, () => round.actions.hasUnfinishedChecks(repo, sha));
  const running = valueIn(answer) ?? false;
  change(round.ledger, key, { type: "checks-read", at: round.by.start, running });
  if (running) round.log({ type: "hold", key, reason: `checks are still running on ${sha}` });
}

/** Returns whether the entry can go on. */
async function readPull(round: Round, key: Key, number: number): Promise<boolean> {
  const { ledger, actions, settings, now, log } = round;
  const repo = repoOf(key);
  const answer = await round.request(repo, "look-up", () => actions.readPull(repo, number));
  if (answer.kind === "found") {
    const { head, draft, state, githubAt } = answer.value;
    ledger.heads.learnState(key, { at: githubAt, closed: state === "closed", draft }, now());
    if (settings.needsSha) ledger.heads.confirm(key, head.sha, githubAt, now());
    return true;
  }

  const what = `${key}, which takes the permission Pull requests: read`;
  const error = `Could not read ${what}. ${answer.reason}`;
  log({ type: "problem", key, error });
  const entry = ledger.entries.pending.get(key);
  if (!entry || answer.kind === "rate-limited") return false;
  if (!settings.needsSha || ledger.heads.isCertain(key)) {
    change(ledger, key, { type: "draft-unknown" });
    return true;
  }
  const workflowRepo = workflowRepoOf(key, settings);
  const attempt = { workflowRepo, members: [{ key, entry }], at: round.by.start };
  recordFailure(ledger, attempt, { outcome: answer.kind, status: answer.status, error });
  round.failed += 1;
  return false;
}
