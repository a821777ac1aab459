import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parse } from "dotenv";
import type { Env } from "../config/env.ts";

/** Where `debouncer serve` keeps its store, and the secrets that it made up. */
export const LOCAL_DIRECTORY = ".debouncer";
export const LOCAL_SECRETS = `${LOCAL_DIRECTORY}/secrets.env`;

export const ENV_FILE = ".env";

/** Drops a byte order mark. Windows PowerShell saves as UTF-16, which that mark announces. */
export function readText(path: string | 0): string {
  const bytes = readFileSync(path);
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(
    bytes,
  );
}

export const readTextIfAny = (path: string): string => (existsSync(path) ? readText(path) : "");

export const lineEndOf = (content: string): string => (content.includes("\r\n") ? "\r\n" : "\n");

/** Adds lines to a file's text, with the line ends that it already has. */
export function withLines(content: string, lines: string[]): string {
  const lineEnd = lineEndOf(content);
  const gap = content === "" || content.endsWith("\n") ? "" : lineEnd;
  return content + gap + lines.map((line) => line + lineEnd).join("");
}

const NEVER_COMMITTED = ["node_modules/", ENV_FILE, "*.pem", `${LOCAL_DIRECTORY}/`, ".netlify/"];

/** Adds to .gitignore what it lacks to keep secrets out of git, and returns those lines. */
export function completeGitignore(): string[] {
  const content = readTextIfAny(".gitignore");
  const bare = (line: string): string => line.trim().replace(/^\/|\/$/g, "");
  const present = new Set(content.split("\n").map(bare));
  const lacking = NEVER_COMMITTED.filter((line) => !present.has(bare(line)));
  if (lacking.length > 0) writeFileSync(".gitignore", withLines(content, lacking));
  return lacking;
}

/** A file that ships with this package. */
export const packaged = (path: string): string =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));

const withoutBlanks = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([, value]) => value?.trim()));

export const readEnvFile = (path: string): Env => withoutBlanks(parse(readTextIfAny(path)));

export const loadEnv = (): Env => ({ ...readEnvFile(ENV_FILE), ...withoutBlanks(process.env) });
