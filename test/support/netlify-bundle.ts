import { readFileSync } from "node:fs";
import { join } from "node:path";
import { zipFunctions } from "@netlify/zip-it-and-ship-it";
import { build } from "esbuild";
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

/** The packages that importing a file loads, leaving out those behind a dynamic import. */
export async function packagesLoadedBy(file: string): Promise<string[]> {
  const options = { bundle: true, write: false, metafile: true, logLevel: "silent" } as const;
  const { metafile } = await build({
    entryPoints: [file],
    platform: "node",
    format: "esm",
    ...options,
  });
  const loaded = new Set([Object.values(metafile.outputs)[0].entryPoint]);
  for (const each of loaded) {
    for (const { path, kind } of metafile.inputs[each]?.imports ?? []) {
      if (kind !== "dynamic-import") loaded.add(path);
    }
  }
  const names = [...loaded].map((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1]);
  return [...new Set(names.filter(Boolean))].sort();
}
