import * as v from "valibot";

export type Env = Readonly<Record<string, string | undefined>>;

export class ConfigError extends Error {
  readonly variable: string;

  constructor(variable: string, problem: string) {
    super(`${variable} ${problem}`);
    this.variable = variable;
  }
}

/** A variable as typed, less the space around it. Blank means unset. */
export const text = (env: Env, name: string): string | undefined => env[name]?.trim() || undefined;

/** The schema's messages continue the sentence that the variable's name begins. They never quote a secret. */
export function setting<T>(
  env: Env,
  name: string,
  schema: v.GenericSchema<string, T>,
): T | undefined {
  const value = text(env, name);
  if (value === undefined) return undefined;
  const result = v.safeParse(schema, value, { abortPipeEarly: true });
  if (!result.success) throw new ConfigError(name, result.issues[0].message);
  return result.output;
}

const Flag = v.pipe(v.string(), v.parseBoolean(undefined, "must be true or false."));

export const flag = (env: Env, name: string): boolean => setting(env, name, Flag) ?? false;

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

export const splitList = (list: string): string[] =>
  list
    .toLowerCase()
    .split(/[\s,;]+/)
    .filter(Boolean);
