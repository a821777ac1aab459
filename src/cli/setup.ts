import { ENV_FILE, readEnvFile } from "./files.ts";
import { print } from "./output.ts";
import { connectApp } from "./setup/connect-app.ts";
import { createApp } from "./setup/create-app.ts";
import { planApp } from "./setup/manifest.ts";
import { nextSteps, warnings } from "./setup/next-steps.ts";
import type { Flags } from "./setup/questions.ts";
import { namesApp, saveSettings } from "./setup/settings.ts";

/** Each stage saves its result in .env and the next reads it there, so a second run goes on. */
export async function setup(flags: Flags): Promise<void> {
  await saveSettings(flags);
  const settings = readEnvFile(ENV_FILE);
  const plan = planApp(settings);
  if (!namesApp(settings)) await createApp(settings, plan);
  const app = await connectApp(readEnvFile(ENV_FILE), plan.hookUrl);

  const env = readEnvFile(ENV_FILE);
  print(...warnings(env, plan, app), "", ...nextSteps(env, app));
}
