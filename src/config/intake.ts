import { type Env, flag, missing, orError, splitList, text, unlessBroken } from "./env.ts";
import { type Allowlist, readAllowlist, readDispatchRepository } from "./repositories.ts";

export interface IntakeSettings {
  /** Unknown while its settings are broken. The webhook then records everything, and the tick screens it later. */
  allowed: Allowlist | undefined;
  ignoredSenders: ReadonlySet<string>;
  appId: string | undefined;
  dispatchRepository: string | undefined;
  /** DISPATCH_REF as a check suite names it. */
  dispatchBranch: string | undefined;
  waitForChecks: boolean;
  feed: boolean;
  feedOnly: boolean;
}

export function readWebhookSecrets(env: Env): [current: string, ...previous: string[]] {
  const current =
    text(env, "GITHUB_WEBHOOK_SECRET") ??
    missing("GITHUB_WEBHOOK_SECRET", "Give it the secret of the GitHub webhook.");
  const previous = text(env, "GITHUB_WEBHOOK_SECRET_PREVIOUS");
  return previous ? [current, previous] : [current];
}

/** GITHUB_APP_ID may hold an App's ID or its Client ID. */
export const isApp = (
  app: { id?: unknown; client_id?: unknown } | null | undefined,
  appId: string | undefined,
): boolean => appId !== undefined && (String(app?.id) === appId || app?.client_id === appId);

export const readFeedSecret = (env: Env): string | undefined => text(env, "FEED_SECRET");

export const hasCredentials = (env: Env): boolean =>
  Boolean(text(env, "GITHUB_TOKEN") ?? text(env, "GITHUB_APP_PRIVATE_KEY"));

/** A site with credentials but no workflow is broken, not feed-only: its deliveries must keep. */
export const isFeedOnly = (env: Env): boolean =>
  readFeedSecret(env) !== undefined && !text(env, "DISPATCH_WORKFLOW") && !hasCredentials(env);

/** Never throws: no setting but the secret may stop a delivery from being recorded. */
export function readIntakeSettings(env: Env, defaultAllowlist?: Allowlist): IntakeSettings {
  const feed = readFeedSecret(env) !== undefined;
  return {
    allowed: unlessBroken(orError(() => readAllowlist(env, defaultAllowlist))),
    ignoredSenders: new Set(
      splitList(env.IGNORED_SENDERS ?? "").map((login) => login.replace(/^@/, "")),
    ),
    appId: text(env, "GITHUB_APP_ID"),
    dispatchRepository: unlessBroken(orError(() => readDispatchRepository(env))),
    dispatchBranch: text(env, "DISPATCH_REF")?.replace(/^refs\/(heads|tags)\//, ""),
    waitForChecks: orError(() => flag(env, "DEBOUNCE_WAIT_FOR_CHECKS")) === true,
    feed,
    feedOnly: feed && isFeedOnly(env),
  };
}
