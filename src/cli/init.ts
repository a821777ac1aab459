import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, parse } from "node:path";
import { packaged, readText } from "./files.ts";
import { print } from "./output.ts";

const PACKAGE = "github-webhook-debouncer";

/** The site is this package's own files, with each function importing the package instead of its source. */
function siteFiles(): [path: string, content: string][] {
  const copy = (path: string, from = path): [string, string] => [path, readText(packaged(from))];
  const functions = readdirSync(packaged("netlify/functions")).map((file): [string, string] => {
    const { name } = parse(file);
    const source = readText(packaged(`netlify/functions/${file}`)).replace(
      /"\.\.\/\.\.\/src\/.*"/,
      `"${PACKAGE}/${name}"`,
    );
    // Netlify bundles .mts as a module, whatever type the site's package.json gives. A function of that name is kept.
    const base = `netlify/functions/${name}`;
    return [
      [".ts", ".js", ".mjs"].map((ending) => base + ending).find(existsSync) ?? `${base}.mts`,
      source,
    ];
  });
  return [
    ...functions,
    copy("netlify.toml"),
    copy("public/robots.txt"),
    copy(".env.example"),
    copy(".github/workflows/refresh.yml", "examples/refresh.yml"),
    [".gitignore", "node_modules/\n.env\n.debouncer/\n.netlify/\n"],
  ];
}

export function init(): void {
  for (const [path, content] of siteFiles()) {
    if (existsSync(path)) {
      print(`kept   ${path}, which was already there`);
      continue;
    }
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: "wx" });
    print(`wrote  ${path}`);
  }
  print(
    "",
    "Keep .env and .debouncer/ out of git. Try the site with `npx debouncer serve`,",
    `then follow node_modules/${PACKAGE}/docs/deploy.md.`,
  );
}
