import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, parse, resolve, sep } from "node:path";
import * as v from "valibot";
import { completeGitignore, packaged, readText, readTextIfAny } from "./files.ts";
import { print } from "./output.ts";

const PACKAGE = "github-webhook-debouncer";

/** The site is this package's own files, with each function importing the package by its name. */
function siteFiles(): [path: string, content: string][] {
  const copy = (path: string, from = path): [string, string] => [path, readText(packaged(from))];
  const functions = readdirSync(packaged("netlify/functions")).map((file): [string, string] => {
    const { name } = parse(file);
    const source = readText(packaged(`netlify/functions/${file}`)).replace(
      /"\.\.\/\.\.\/src\/.*"/,
      `"${PACKAGE}/${name}"`,
    );
    // Netlify bundles .mts as a module, whatever type the site's package.json gives.
    // A function of that name is kept.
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
    copy(".github/workflows/backstop.yml", "examples/backstop.yml"),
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
  const ignored = completeGitignore();
  if (ignored.length > 0) print(`added  ${ignored.join(" ")} to .gitignore`);
  bringPackageIn();
  print(
    "",
    "Try the site with `npx debouncer serve`. To go live, run `npx debouncer setup`.",
    `The guide is node_modules/${PACKAGE}/docs/deploy.md.`,
  );
}

const PackageJson = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ dependencies: v.object({ [PACKAGE]: v.string() }) }),
);

/** A build on Netlify has only this folder, so it cannot install from elsewhere on this disk. */
function bringPackageIn(): void {
  const { success, output } = v.safeParse(PackageJson, readTextIfAny("package.json"));
  const source = success ? output.dependencies[PACKAGE] : "";
  const [, path] = /^(?:git\+)?file:(.+)/.exec(source) ?? [];
  if (!path || resolve(path).startsWith(resolve() + sep)) return;

  const name = basename(path);
  const isTarball = /\.(tgz|tar\.gz)$/.test(name) && existsSync(path);
  if (!isTarball || (existsSync(name) && !readFileSync(name).equals(readFileSync(path)))) {
    print(
      `${PACKAGE} was installed from ${path}, which a build on Netlify cannot reach.`,
      "Put a tarball from `npm pack` in this folder, install that, and commit it.",
    );
    return;
  }
  copyFileSync(path, name);
  for (const file of ["package.json", "package-lock.json"].filter(existsSync)) {
    const repointed = readText(file).replaceAll(JSON.stringify(source), () =>
      JSON.stringify(`file:${name}`),
    );
    writeFileSync(file, repointed);
  }
  print(`copied ${name} here, and pointed package.json at it. Commit it, for Netlify's build.`);
}
