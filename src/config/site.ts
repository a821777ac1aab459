import { readAdminToken, readFeedOrigins } from "./access.ts";
import { readApiUrl, readCredentials } from "./credentials.ts";
import { type DispatchSettings, readDispatchSettings, readPolicy } from "./dispatch.ts";
import { ConfigError, type Env, orError, unlessBroken } from "./env.ts";
import { readInputsTemplate } from "./inputs.ts";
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
  // A group stops at its first error, so a broken one is read again in parts, to name the others too.
  const parts =
    dispatch instanceof ConfigError
      ? [readCredentials, readApiUrl, readInputsTemplate, readPolicy]
      : [];
  const others = [...parts, readWebhookSecrets, readAdminToken, readFeedOrigins].map((read) =>
    orError(() => read(env)),
  );
  const errors = [dispatch, allowed, ...others].filter((group) => group instanceof ConfigError);
  return {
    dispatch: unlessBroken(dispatch),
    allowed: unlessBroken(allowed),
    feed: readFeedSecret(env) !== undefined,
    errors: [...new Map(errors.map((error) => [error.variable, error])).values()],
  };
}
