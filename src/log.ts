export interface LogLine {
  type:
    | "delivery"
    | "join"
    | "skip"
    | "hold"
    | "dispatch"
    | "run"
    | "recovery"
    | "loop"
    | "tick"
    | "control"
    | "problem";
  error?: string | undefined;
  [field: string]: unknown;
}

export type Log = (line: LogLine) => void;

/** One line of JSON, so that no text from outside can start a line of its own. */
export function logToConsole(line: LogLine): void {
  const text = JSON.stringify(
    Object.assign({ type: line.type, at: new Date().toISOString() }, line),
  );
  if (line.error) console.error(text);
  else console.log(text);
}

/** Bounded, because it is stored and logged, and a proxy's error page can be any size. */
export const messageOf = (error: unknown): string =>
  (error instanceof Error ? error.message : String(error)).slice(0, 400);
