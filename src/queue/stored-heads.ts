import * as v from "valibot";
import { branchKey, pullKey, repoOf, subjectOf } from "../keys.ts";
import { HOUR } from "../time.ts";
import { type Head, Heads } from "./heads.ts";

// Every tick that has work moves the whole ledger three times, and heads are most of it. So they
// are stored as rows under their repository, with their times as distances from one of them.

const Ms = v.number();

const Row = v.tupleWithRest(
  [
    v.number(), // the pull request's number, or 0 for the default branch
    v.string(), // letters: f fork, s same repository, c closed, d draft, r ready
    v.string(), // the branch's digest
    v.number(), // heardAt, in hours
    Ms, // stateAt
    v.nullable(Ms), // movedAt
  ],
  v.tupleWithRest([v.string(), Ms], Ms), // each commit, with seenAt and any replacedAt
);

type Row = v.InferOutput<typeof Row>;

const letter = (fact: boolean | undefined, yes: string, no: string): string =>
  fact === undefined ? "" : fact ? yes : no;

const factIn = (letters: string, yes: string, no: string): boolean | undefined =>
  letters.includes(yes) || (letters.includes(no) ? false : undefined);

function rowOf(number: number, head: Head): Row {
  const { stateAt, movedAt } = head;
  return [
    number,
    letter(head.fork, "f", "s") + letter(head.closed, "c", "") + letter(head.draft, "d", "r"),
    head.branch ?? "",
    Math.ceil(head.heardAt / HOUR),
    stateAt,
    movedAt === undefined ? null : movedAt - stateAt,
    ...head.commits.map(({ sha, seenAt, replacedAt }): [string, number, ...number[]] =>
      replacedAt === undefined
        ? [sha, seenAt - stateAt]
        : [sha, seenAt - stateAt, replacedAt - stateAt],
    ),
  ];
}

function headOf([, letters, branch, hours, stateAt, movedMs, ...commits]: Row): Head {
  return {
    commits: commits.map(([sha, seenMs, replacedMs]) => ({
      sha,
      seenAt: stateAt + seenMs,
      replacedAt: replacedMs === undefined ? undefined : stateAt + replacedMs,
    })),
    movedAt: movedMs === null ? undefined : stateAt + movedMs,
    stateAt,
    fork: factIn(letters, "f", "s"),
    closed: letters.includes("c"),
    draft: factIn(letters, "d", "r"),
    branch: branch || undefined,
    heardAt: hours * HOUR,
  };
}

export class StoredHeads extends Heads {
  toJSON(): [string, Row[]][] {
    const byRepo = new Map<string, Row[]>();
    for (const [key, head] of this) {
      const subject = subjectOf(key);
      const rows = byRepo.get(repoOf(key)) ?? [];
      rows.push(rowOf(subject.kind === "pull" ? subject.number : 0, head));
      byRepo.set(repoOf(key), rows);
    }
    return [...byRepo];
  }
}

export const HeadsSchema = v.pipe(
  v.array(v.tuple([v.string(), v.array(Row)])),
  v.transform((repositories) => {
    const heads = new StoredHeads();
    for (const [repo, rows] of repositories) {
      for (const row of rows)
        heads.set(row[0] ? pullKey(repo, row[0]) : branchKey(repo), headOf(row));
    }
    return heads;
  }),
);
