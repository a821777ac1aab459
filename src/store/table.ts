import * as v from "valibot";

/** A Map inside a stored document, where it is a list of pairs. Thousands of keys are slow in a plain object. */
export class Table<T> extends Map<string, T> {
  toJSON(): [string, T][] {
    return [...this];
  }
}

export const tableOf = <T>(
  schema: v.GenericSchema<unknown, T>,
): v.GenericSchema<unknown, Table<T>> =>
  v.pipe(
    v.array(v.tuple([v.string(), schema])),
    v.transform((pairs) => new Table(pairs)),
  );
