import * as v from "valibot";

/** A Map that is stored as a list of pairs. Thousands of keys are slow in a plain object. */
export class Table<T, K extends string = string> extends Map<K, T> {
  toJSON(): [K, T][] {
    return [...this];
  }
}

export const tableOf = <T, K extends string = string>(
  value: v.GenericSchema<unknown, T>,
  key: v.GenericSchema<unknown, K> = v.custom<K>((each) => typeof each === "string"),
): v.GenericSchema<unknown, Table<T, K>> =>
  v.pipe(
    v.array(v.tuple([key, value])),
    v.transform((pairs) => new Table<T, K>(pairs)),
  );

/** Drops the records that have expired, and then those that would soonest until `most` are left. */
export function expireFrom<T, K>(
  records: Map<K, T>,
  now: number,
  most: number,
  expiresAt: (record: T, key: K) => number,
): void {
  const times = Array.from(records, ([key, record]) => ({ key, at: expiresAt(record, key) }));
  const mortal = times.filter(({ at }) => at < Number.POSITIVE_INFINITY);
  if (mortal.length > most) mortal.sort((a, b) => b.at - a.at);
  for (const [rank, { key, at }] of mortal.entries()) {
    if (at <= now || rank >= most) records.delete(key);
  }
}
