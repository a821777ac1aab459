import * as v from "valibot";
import { type Env, setting } from "./env.ts";

export type Inputs = Record<string, string>;

const PLACEHOLDERS = [
  "repository",
  "owner",
  "full_name",
  "pr_number",
  "head_sha",
  "sha",
  "trigger_event",
] as const;
export type Placeholders = Record<(typeof PLACEHOLDERS)[number], string>;

const PLACEHOLDER = new RegExp(`\\$?\\{\\{\\s*(${PLACEHOLDERS.join("|")})\\s*\\}\\}`, "g");
const MISTYPED = /\{\{|\{\s*\w+\s*\}/;
const NOT_A_MAP =
  'must be a JSON object of strings, such as {"pr": "{{pr_number}}"}. In .env, ' +
  "put it in single quotes.";

const DEFAULT_TEMPLATE: Inputs = {
  repository: "{{repository}}",
  pr_number: "{{pr_number}}",
  head_sha: "{{head_sha}}",
  trigger_event: "{{trigger_event}}",
};

const Value = v.pipe(
  v.union([v.string(), v.number(), v.boolean()], NOT_A_MAP),
  v.transform(String),
  v.check(
    (value) => !MISTYPED.test(value.replace(PLACEHOLDER, "")),
    ({ input }) =>
      `has an unknown placeholder in ${JSON.stringify(input)}. ` +
      `Use ${PLACEHOLDERS.map((name) => `{{${name}}}`).join(", ")}.`,
  ),
);

const Template = v.pipe(
  v.string(),
  v.startsWith("{", NOT_A_MAP),
  v.parseJson(undefined, NOT_A_MAP),
  v.record(v.string(), Value, NOT_A_MAP),
  v.maxEntries(25, "has more than 25 inputs, which is all that GitHub takes."),
);

export const readInputsTemplate = (env: Env): Inputs =>
  setting(env, "DISPATCH_INPUTS", Template) ?? DEFAULT_TEMPLATE;

export const usesPlaceholder = (template: Inputs, name: keyof Placeholders): boolean =>
  Object.values(template).some((value) =>
    [...value.matchAll(PLACEHOLDER)].some(([, placeholder]) => placeholder === name),
  );

export function fillInputs(template: Inputs, values: Placeholders): Inputs {
  const inputs: Inputs = {};
  for (const [name, value] of Object.entries(template)) {
    inputs[name] = value.replace(
      PLACEHOLDER,
      (_, placeholder: keyof Placeholders) => values[placeholder],
    );
  }
  return inputs;
}
