import * as v from "valibot";
import { COMMON_NAME, meantBy, type Variable } from "./names.ts";

export type Env = Readonly<Record<string, string | undefined>>;

export class ConfigError extends Error {
  readonly variable: string;

  constructor(variable: string, problem: string) {
    super(`${variable} ${problem}`);
    this.variable = variable;
  }
}

/** Keeps one value for each environment, which on Netlify means for the life of a warm instance. */
export function perInstance<T extends object>(make: (env: Env) => T): (env: Env) => T {
  const values = new WeakMap<Env, T>();
  return (env) => {
    const value = values.get(env) ?? make(env);
    values.set(env, value);
    return value;
  };
}

const unquote = (typed: string): string => typed.replace(/^["'“‘](.*)["'”’]$/s, "$1").trim();

/** A variable as typed, less the space around it. A signing secret's quotes may be part of it. */
export const verbatim = (env: Env, name: string): string | undefined =>
  env[name]?.trim() || undefined;

/** A variable less the space and the quotes around it. Blank means unset. */
export const text = (env: Env, name: string): string | undefined =>
  unquote(env[name]?.trim() ?? "") || undefined;

const nearMissesIn = perInstance((env) =>
  Object.keys(env).flatMap((typed) => {
    const meant = meantBy(typed);
    return meant ? [{ typed, meant }] : [];
  }),
);

/** Names each near miss of a real name. A second token beside the real one is none. */
export function misspellings(env: Env, only?: Variable): ConfigError[] {
  return nearMissesIn(env)
    .filter(({ typed, meant }) => (only ?? meant) === meant && text(env, typed))
    .filter(({ meant }) => !(COMMON_NAME.test(meant) && text(env, meant)))
    .map(
      ({ typed, meant }) =>
        new ConfigError(typed, `is not a setting. Rename it to ${meant}, or remove it.`),
    );
}

/** A schema's messages continue the sentence that the name begins, and never quote a secret. */
export function setting<T>(
  env: Env,
  name: Variable,
  schema: v.GenericSchema<string, T>,
): T | undefined {
  const [misspelt] = misspellings(env, name);
  if (misspelt) throw misspelt;
  const value = text(env, name);
  if (value === undefined) return undefined;
  const result = v.safeParse(schema, value, { abortPipeEarly: true });
  if (!result.success) throw new ConfigError(name, result.issues[0].message);
  return result.output;
}

const Flag = v.pipe(v.string(), v.parseBoolean(undefined, "must be true or false."));

export const flag = (env: Env, name: Variable): boolean => setting(env, name, Flag) ?? false;

export function missing(name: string, fix: string): never {
  throw new ConfigError(name, `is not set. ${fix}`);
}

/** For callers that carry on without a broken group of settings. */
export function orError<T>(read: () => T): T | ConfigError {
  try {
    return read();
  } catch (error) {
    if (error instanceof ConfigError) return error;
    throw error;
  }
}

export const unlessBroken = <T>(settings: T | ConfigError): T | undefined =>
  settings instanceof ConfigError ? undefined : settings;

/** The entries of a list in lower case, whether it has commas, spaces or the form of JSON. */
export const splitList = (list: string): string[] =>
  list
    .toLowerCase()
    .replace(/^\[(.*)\]$/s, "$1")
    .split(/[\s,;"'“”‘’]+/)
    .filter(Boolean);
