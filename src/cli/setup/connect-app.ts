import * as v from "valibot";
import { readCredentials } from "../../config/credentials.ts";
import { type Env, text } from "../../config/env.ts";
import { readWebhookSecrets } from "../../config/intake.ts";
import { statusOf } from "../../github/failure.ts";
import { answerOf, HookConfig } from "../doctor/answer.ts";
import { ENV_FILE, readEnvFile } from "../files.ts";
import { connect, explain } from "../github.ts";
import { print } from "../output.ts";
import { Access } from "./app-needs.ts";
import { freshSecret, save } from "./settings.ts";

const App = v.object({
  ...Access.entries,
  html_url: v.string(),
  owner: v.nullish(v.object({ login: v.optional(v.string()) })),
});
export type App = v.InferOutput<typeof App>;

/** Gives the App's webhook this address and the secret in .env, and returns the App. */
export async function connectApp(env: Env, hookUrl: string): Promise<App> {
  const { apps } = connect(env, readCredentials(env)).root.rest;
  const app = await answerOf(App, apps.getAuthenticated()).catch((error) => {
    const fix = [401, 404].includes(statusOf(error) ?? 0)
      ? "If it was deleted, remove GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY, and run setup again."
      : "Run setup again to go on.";
    throw new Error(`Could not read the App that ${ENV_FILE} names. ${explain(error)} ${fix}`);
  });

  if (!text(env, "GITHUB_WEBHOOK_SECRET")) save({ GITHUB_WEBHOOK_SECRET: freshSecret() });
  const [secret] = readWebhookSecrets(readEnvFile(ENV_FILE));
  try {
    const before = await answerOf(HookConfig, apps.getWebhookConfigForApp());
    // GitHub never shows a secret, so only sending it every time makes sure that they agree.
    // Outside `data`, Octokit would take `url` for the place to send this request to.
    await answerOf(HookConfig, apps.updateWebhookConfigForApp({ data: { url: hookUrl, secret } }));
    print(`The App delivers to ${hookUrl}, signed with the secret in ${ENV_FILE}.`);
    if (before.url && before.url !== hookUrl) print(`Until now it delivered to ${before.url}.`);
  } catch (error) {
    const fix =
      statusOf(error) === 404
        ? "Make the webhook active in the App's settings, and run setup again."
        : "Run setup again to go on.";
    throw new Error(`Could not set the App's webhook. ${explain(error)} ${fix}`);
  }
  return app;
}
