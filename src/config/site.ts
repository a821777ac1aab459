import { readAdminToken, readFeedOrigins } from "./access.ts";
import { type DispatchSettings, readDispatchSettings } from "./dispatch.ts";
import { ConfigError, type Env, orError, unlessBroken } from "./env.ts";
import { isFeedOnly, readFeedSecret, readWebhookSecrets } from "./intake.ts";
import { type Allowlist, readAllowlist } from "./repositories.ts";

/** What works of a site's settings, and what does not. A broken group stops only its own job. */
export interface SiteSettings {
  /** Unset on a feed-only site, and while these settings are broken. */
  dispatch: DispatchSettings | undefined;
  allowed: Allowlist | undefined;
  feed: boolean;
  errors: ConfigError[];
}

export function readSiteSettings(env: Env, defaultAllowlist?: Allowlist): SiteSettings {
  const dispatch = isFeedOnly(env) ? undefined : orError(() => readDispatchSettings(env));
  const allowed = orError(() => readAllowlist(env, defaultAllowlist));
  const others = [readWebhookSecrets, readAdminToken, readFeedOrigins].map((read) => orError(() => read(env)));
  const errors = [...others, dispatch, allowed].filter((group) => group instanceof ConfigError);
  return {
    dispatch: unlessBroken(dispatch),
    allowed: unlessBroken(allowed),
    feed: readFeedSecret(env) !== undefined,
    errors: [...new Map(errors.map((error) => [error.variable, error])).values()],
  };
}
