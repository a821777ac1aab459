import type { Allowlist } from "../config/repositories.ts";
import type { Changes } from "./client.ts";
import { repoOfEntity } from "./entities.ts";
import type { Feed } from "./rows.ts";

const PAGE_SIZE = 1000;

export const formatCursor = (epoch: string, version: number): string => `${epoch}.${version}`;

export function parseCursor(cursor: string): { epoch: string; version: number } | undefined {
  const [, epoch, version] = /^([0-9a-f]{12})\.(0|[1-9]\d{0,14})$/.exec(cursor) ?? [];
  return epoch ? { epoch, version: Number(version) } : undefined;
}

/** A position from which the next poll reports everything that has changed since a time. */
export function cursorBefore(feed: Feed, at: number, sees: Allowlist): string {
  let version = feed.counter;
  for (const [entity, row] of feed.rows) {
    if (row.changedAt >= at && sees(repoOfEntity(entity)))
      version = Math.min(version, row.version - 1);
  }
  return formatCursor(feed.epoch, version);
}

/** What has changed since a cursor, oldest first, in the repositories that a token may see. */
export function changesSince(feed: Feed, since: string | undefined, sees: Allowlist): Changes {
  const cursor = formatCursor(feed.epoch, feed.counter);
  if (!since) return { cursor, entities: [], expired: false };

  const from = parseCursor(since);
  if (
    from?.epoch !== feed.epoch ||
    from.version > feed.counter ||
    [...feed.swept].some(([repo, version]) => version > from.version && sees(repo))
  ) {
    return { cursor, entities: [], expired: true };
  }

  const changed = [...feed.rows]
    .filter(([entity, { version }]) => version > from.version && sees(repoOfEntity(entity)))
    .sort(([, a], [, b]) => a.version - b.version);
  const entities = changed.slice(0, PAGE_SIZE).map(([entity]) => entity);
  const [, next] = changed[PAGE_SIZE] ?? [];
  if (!next) return { cursor, entities, expired: false };
  return {
    cursor: formatCursor(feed.epoch, next.version - 1),
    entities,
    expired: false,
    more: true,
  };
}
