import { readFileSync } from "node:fs";
import { join } from "node:path";
import { zipFunctions } from "@netlify/zip-it-and-ship-it";
import { scratchFolder } from "./cleanup.ts";

/** Bundles a site's functions as a deploy would, into a folder that has nothing else to import from. */
export async function bundleSite(root: string) {
  const folder = scratchFolder();
  const manifest = join(folder, "manifest.json");
  const config = { "*": { nodeVersion: "24" } };
  const results = await zipFunctions(join(root, "netlify/functions"), folder, {
    basePath: root,
    archiveFormat: "none",
    manifest,
    config,
  });
  const entryOf = (name) =>
    join(results.find((result) => result.name === name).path, "netlify/functions", `${name}.mjs`);
  const functions = Object.fromEntries(
    JSON.parse(readFileSync(manifest, "utf8")).functions.map((each) => [each.name, each]),
  );
  return { functions, entryOf };
}
