export interface Finding {
  check: string;
  /** A warning is something that could not be checked, or that may be meant. */
  result: "ok" | "warn" | "fail";
  message: string;
}

export const ok = (check: string, message: string): Finding => ({ check, result: "ok", message });
export const warn = (check: string, message: string): Finding => ({
  check,
  result: "warn",
  message,
});
export const fail = (check: string, message: string): Finding => ({
  check,
  result: "fail",
  message,
});
