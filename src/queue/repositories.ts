import { repoOf } from "../keys.ts";
import type { Mark } from "../store/marks.ts";
import { eventsOf } from "./apply.ts";
import { change, type Ledger } from "./ledger.ts";

// Keys hold a repository's name, because operators read them. Its id tells when the name changes.

const MAX_RENAMES = 10;

/** The name that a repository has now, given one that it has had. */
export function currentName({ repositories }: Ledger, repo: string): string {
  let name = repo;
  for (let count = 0; count < MAX_RENAMES; count += 1) {
    const renamedTo = repositories.get(name)?.renamedTo;
    if (!renamedTo) break;
    name = renamedTo;
  }
  return name;
}

/** The key or scope under its repository's current name. */
export const currentKey = <T extends string>(ledger: Ledger, key: T): T =>
  withRepo(key, currentName(ledger, repoOf(key)));

const withRepo = <T extends string>(key: T, repo: string): T =>
  (repo + key.slice(repoOf(key).length)) as T;

function nameById({ repositories }: Ledger, id: number, likely: string): string | undefined {
  const isIt = (name: string): boolean => {
    const repository = repositories.get(name);
    return repository?.id === id && !repository.renamedTo;
  };
  return isIt(likely) ? likely : [...repositories.keys()].find(isIt);
}

/** Notes what a mark says of its repository. Of two names for one id, the later one wins. */
export function learnRepository(ledger: Ledger, { name, body }: Mark, now: number): void {
  const { repositories } = ledger;
  const {
    repositoryId: id,
    repositoryUpdatedAt: updatedAt,
    repository: fullName,
    defaultBranch,
  } = body;
  const heardAt = Math.min(body.lastEventAt, now);
  const known = id === undefined ? currentName(ledger, name.repo) : nameById(ledger, id, name.repo);
  const record = known === undefined ? undefined : repositories.get(known);
  // A redelivery is heard late, and only GitHub's own time shows that it is old.
  const newerBy = updatedAt && record?.updatedAt ? updatedAt - record.updatedAt : 0;
  const isOutdated = record !== undefined && (newerBy || heardAt - record.heardAt) < 0;
  if (known && record && known !== name.repo) {
    if (id === undefined || isOutdated) {
      repositories.set(name.repo, { id, fullName, heardAt, renamedTo: known });
      return;
    }
    rename(ledger, known, name.repo);
    record.renamedTo = name.repo;
  } else if (isOutdated) return;
  repositories.set(name.repo, {
    id: id ?? record?.id,
    fullName,
    defaultBranch,
    updatedAt,
    heardAt,
  });
}

function rename(ledger: Ledger, from: string, to: string): void {
  const renamed = <T extends string>(key: T): T => (repoOf(key) === from ? withRepo(key, to) : key);
  function move<K extends string, T>(table: Map<K, T>): void {
    for (const [key, record] of [...table].filter(([each]) => repoOf(each) === from)) {
      table.delete(key);
      if (!table.has(renamed(key))) table.set(renamed(key), record);
    }
  }
  // Should both names have an entry, the one that stays must not forget the other's events.
  for (const [key, entry] of ledger.entries.pending) {
    if (repoOf(key) === from && ledger.entries.has(renamed(key))) {
      change(ledger, renamed(key), eventsOf(entry));
    }
  }
  move(ledger.entries);
  move(ledger.heads);
  move(ledger.badEnds);
  move(ledger.loops);
  move(ledger.breakers);
  move(ledger.batches);
  for (const run of ledger.runs.values()) run.keys = run.keys.map(renamed);
  for (const record of [...ledger.loops.values(), ...ledger.recent])
    record.key = renamed(record.key);
  for (const command of ledger.commands) command.scope = renamed(command.scope);
  ledger.paused = [...new Set(ledger.paused.map(renamed))];
}
