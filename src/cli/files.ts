import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parse } from "dotenv";
import type { Env } from "../config/env.ts";

/** Where `debouncer serve` keeps its store, and the secrets that it made up. */
export const LOCAL_DIRECTORY = ".debouncer";
export const LOCAL_SECRETS = `${LOCAL_DIRECTORY}/secrets.env`;

export const readText = (path: string | 0): string => new TextDecoder().decode(readFileSync(path));

/** A file that ships with this package. */
export const packaged = (path: string): string =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));

const withoutBlanks = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([, value]) => value?.trim()));

export const readEnvFile = (path: string): Env =>
  existsSync(path) ? withoutBlanks(parse(readText(path))) : {};

export const loadEnv = (): Env => ({ ...readEnvFile(".env"), ...withoutBlanks(process.env) });
