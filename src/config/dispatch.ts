import * as v from "valibot";
import { SECOND } from "../time.ts";
import { type Credentials, readApiUrl, readCredentials } from "./credentials.ts";
import { ConfigError, type Env, flag, missing, setting, text } from "./env.ts";
import { type Inputs, readInputsTemplate, usesPlaceholder } from "./inputs.ts";
import { readDispatchRepository } from "./repositories.ts";

/** When a pull request is due. */
export interface Policy {
  quietMs: number;
  maxWaitMs: number;
  waitForChecks: boolean;
}

export interface DispatchSettings extends Policy {
  credentials: Credentials;
  apiUrl: string;
  workflow: string;
  /** Unset: the event's own repository. */
  repository: string | undefined;
  /** Unset: the repository's default branch. */
  ref: string | undefined;
  inputs: Inputs;
  /** The inputs hold `{{sha}}`, so a pull request's head must be known. */
  needsSha: boolean;
  /** The inputs hold a number and no commit, so a bare commit would go out as an empty number. */
  skipsBareCommits: boolean;
  maxPerMinute: number;
  batch: boolean;
  dryRun: boolean;
  ignoreDrafts: boolean;
  /** The App whose suites wake nothing. It may be named beside a token. */
  appId: string | undefined;
}

function wholeNumber(least: number, most: number): v.GenericSchema<string, number> {
  const message = `must be a whole number from ${least} to ${most}, with no unit.`;
  return v.pipe(
    v.string(),
    v.digits(message),
    v.toNumber(),
    v.minValue(least, message),
    v.maxValue(most, message),
  );
}

const Seconds = wholeNumber(0, 86_400);
const PerMinute = wholeNumber(1, 1000);
const Ref = v.pipe(
  v.string(),
  v.regex(/^[^\s~^:?*"[\\]+$/, "must be the name of a branch or tag, such as main."),
);
const Workflow = v.pipe(
  v.string(),
  v.transform((path) => path.replace(/^.*workflows\//, "")),
  v.regex(
    /^(\d+|[^/\\]+\.ya?ml)$/i,
    "must be the workflow's file name, such as refresh.yml, or its number.",
  ),
);

export function readPolicy(env: Env): Policy {
  const quiet = setting(env, "DEBOUNCE_QUIET_SECONDS", Seconds) ?? 45;
  const maxWait = setting(env, "DEBOUNCE_MAX_WAIT_SECONDS", Seconds) ?? 300;
  if (maxWait <= quiet) {
    const problem =
      `(${maxWait}) must be above DEBOUNCE_QUIET_SECONDS (${quiet}). ` +
      "Raise the first or lower the second.";
    throw new ConfigError("DEBOUNCE_MAX_WAIT_SECONDS", problem);
  }
  const waitForChecks = flag(env, "DEBOUNCE_WAIT_FOR_CHECKS");
  return { quietMs: quiet * SECOND, maxWaitMs: maxWait * SECOND, waitForChecks };
}

function readInputs(env: Env): Pick<DispatchSettings, "inputs" | "needsSha" | "skipsBareCommits"> {
  const inputs = readInputsTemplate(env);
  const needsSha = usesPlaceholder(inputs, "sha");
  const namesCommit = needsSha || usesPlaceholder(inputs, "head_sha");
  const skipsBareCommits = usesPlaceholder(inputs, "pr_number") && !namesCommit;
  return { inputs, needsSha, skipsBareCommits };
}

export function readDispatchSettings(env: Env): DispatchSettings {
  return {
    workflow:
      setting(env, "DISPATCH_WORKFLOW", Workflow) ??
      missing("DISPATCH_WORKFLOW", "Give it the workflow's file name, such as refresh.yml."),
    repository: readDispatchRepository(env),
    ref: setting(env, "DISPATCH_REF", Ref),
    ...readInputs(env),
    credentials: readCredentials(env),
    apiUrl: readApiUrl(env),
    maxPerMinute: setting(env, "DISPATCH_MAX_PER_MINUTE", PerMinute) ?? 60,
    batch: flag(env, "DISPATCH_BATCH"),
    dryRun: flag(env, "DISPATCH_DRY_RUN"),
    ignoreDrafts: flag(env, "IGNORE_DRAFTS"),
    appId: text(env, "GITHUB_APP_ID"),
    ...readPolicy(env),
  };
}
