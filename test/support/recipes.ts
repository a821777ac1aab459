import { readFileSync } from "node:fs";
import { parse } from "dotenv";

/** The settings and the workflow of the recipe whose heading starts like this. */
export function recipe(title: string) {
  const sections = readFileSync("docs/recipes.md", "utf8").split(/^## /m);
  const section = sections.find((each) => each.startsWith(title));
  const block = (language) => section.split(`\`\`\`${language}\n`)[1].split("```")[0];
  return { settings: parse(block("sh")), workflow: block("yaml") };
}
