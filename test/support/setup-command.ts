import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import { start } from "./processes.ts";

/** Nothing is ever sent here: `setup` only tells GitHub the address. */
export const SITE = "https://debouncer.example.com";

export const envOf = (cwd) => parse(readFileSync(join(cwd, ".env")));

export function spawnSetup(args, options) {
  const NODE_OPTIONS = `--import=${new URL("loopback-only.mjs", import.meta.url)}`;
  return start(["setup", ...args], { ...options, env: { ...options.env, NODE_OPTIONS } });
}

/** Starts `debouncer setup`, and waits for the link to its page. */
export async function startSetup(args, options) {
  const setup = spawnSetup(args, options);
  const [link] = await setup.printed(/http:\/\/127\.0\.0\.1:\d+\/\?state=[\w-]+(?=\n)/);
  return { ...setup, link };
}
