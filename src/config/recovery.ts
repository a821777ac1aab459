import { WEBHOOK_PATH } from "../platform.ts";
import { type Credentials, readApiUrl, readCredentials } from "./credentials.ts";
import { digestOf } from "./digest.ts";
import { type Env, orError, text, unlessBroken } from "./env.ts";
import { readWebhookSecrets } from "./intake.ts";

export interface RecoverySettings {
  credentials: Credentials;
  apiUrl: string;
  /** A digest of the webhook's secrets. */
  secrets: string;
  isOurHook: (url: string) => boolean;
}

const hostOf = (address: string | undefined): string | undefined =>
  address?.toLowerCase().replace(/^https?:\/\/|[/?#].*$/g, "");

/** Unset where a site cannot recover deliveries: it has no App, or no secret to take them with. */
export function readRecoverySettings(env: Env): RecoverySettings | undefined {
  if (!text(env, "GITHUB_APP_PRIVATE_KEY")) return undefined;
  // Netlify gives every function its site's main address and its name.
  const siteName = text(env, "SITE_NAME");
  const addresses = [env.URL, siteName && `${siteName}.netlify.app`];
  const read = (): RecoverySettings => ({
    credentials: readCredentials(env),
    apiUrl: readApiUrl(env),
    secrets: digestOf(readWebhookSecrets(env).join()),
    isOurHook: (url) =>
      URL.canParse(url) &&
      addresses.map(hostOf).includes(new URL(url).host) &&
      new URL(url).pathname.replace(/\/$/, "") === WEBHOOK_PATH,
  });
  return unlessBroken(orError(read));
}
