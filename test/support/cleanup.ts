import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const undos: (() => unknown)[] = [];

export const onCleanUp = (undo: () => unknown) => undos.push(undo);

export async function cleanUp() {
  for (const undo of undos.splice(0).reverse()) await undo();
}

export function replace(object, name, value) {
  const original = object[name];
  object[name] = value;
  onCleanUp(() => {
    object[name] = original;
  });
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "debouncer-test-"));
  onCleanUp(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
