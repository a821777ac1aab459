import { readAdminToken, readFeedOrigins } from "./access.ts";
import { readApiUrl, readCredentials } from "./credentials.ts";
import { type DispatchSettings, readDispatchSettings, readPolicy } from "./dispatch.ts";
import { ConfigError, type Env, misspellings, orError, unlessBroken } from "./env.ts";
import { type ChosenEvents, readChosenEvents } from "./events.ts";
import { readInputsTemplate } from "./inputs.ts";
import { checkIgnoredSenders, isFeedOnly, readFeedSecret, readWebhookSecrets } from "./intake.ts";
import { type Allowlist, readAllowlist } from "./repositories.ts";

/** What works of a site's settings, and what does not. A broken group stops only its own job. */
export interface SiteSettings {
  /** Each of these three is unset while it is broken, and the first also on a feed-only site. */
  dispatch: DispatchSettings | undefined;
  allowed: Allowlist | undefined;
  events: ChosenEvents | undefined;
  feed: boolean;
  feedOnly: boolean;
  errors: ConfigError[];
}

export function readSiteSettings(env: Env, defaultAllowlist?: Allowlist): SiteSettings {
  const feedOnly = isFeedOnly(env);
  const dispatch = feedOnly ? undefined : orError(() => readDispatchSettings(env));
  const allowed = orError(() => readAllowlist(env, defaultAllowlist));
  const events = orError(() => readChosenEvents(env));
  // A group stops at its first error, so a broken one is read again in parts, to name the others.
  const parts =
    dispatch instanceof ConfigError
      ? [readCredentials, readApiUrl, readInputsTemplate, readPolicy]
      : [];
  const readers = [checkIgnoredSenders, readWebhookSecrets, readAdminToken, readFeedOrigins];
  const others = [...parts, ...readers].map((read) => orError(() => read(env)));
  const errors = [...misspellings(env), dispatch, allowed, events, ...others].filter(
    (group) => group instanceof ConfigError,
  );
  return {
    dispatch: unlessBroken(dispatch),
    allowed: unlessBroken(allowed),
    events: unlessBroken(events),
    feed: readFeedSecret(env) !== undefined,
    feedOnly,
    errors: [...new Map(errors.map((error) => [error.variable, error])).values()],
  };
}
