import leven from "leven";

/** Every variable that a site reads. */
export const VARIABLES = [
  "GITHUB_WEBHOOK_SECRET",
  "GITHUB_WEBHOOK_SECRET_PREVIOUS",
  "GITHUB_APP_ID",
  "GITHUB_APP_PRIVATE_KEY",
  "GITHUB_TOKEN",
  "GITHUB_API_URL",
  "DISPATCH_WORKFLOW",
  "DISPATCH_REPOSITORY",
  "DISPATCH_REF",
  "DISPATCH_INPUTS",
  "DISPATCH_EVENTS",
  "DISPATCH_MAX_PER_MINUTE",
  "DISPATCH_BATCH",
  "DISPATCH_DRY_RUN",
  "ALLOWED_REPOSITORIES",
  "IGNORED_SENDERS",
  "IGNORE_DRAFTS",
  "DEBOUNCE_QUIET_SECONDS",
  "DEBOUNCE_MAX_WAIT_SECONDS",
  "DEBOUNCE_WAIT_FOR_CHECKS",
  "ADMIN_TOKEN",
  "FEED_SECRET",
  "FEED_ALLOWED_ORIGINS",
  "DEBOUNCER_URL",
] as const;

export type Variable = (typeof VARIABLES)[number];

/** Other programs have names like these too. */
export const COMMON_NAME = /^(GITHUB|ADMIN|FEED)_/;

const MAX_TYPOS = 2;

/** The known word that is at most two letters from what was typed. */
export function nearest<T extends string>(typed: string, known: readonly T[]): T | undefined {
  const distance = (word: string): number => leven(typed, word, { maxDistance: MAX_TYPOS + 1 });
  return known
    .filter((word) => Math.abs(word.length - typed.length) <= MAX_TYPOS)
    .filter((word) => distance(word) <= MAX_TYPOS)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** The variable that a name was probably meant to be, unless the name is right as it is. */
export function meantBy(name: string): Variable | undefined {
  const typed = name.toUpperCase();
  const [firstWord = ""] = typed.split("_");
  // These are cut short more often than they are mistyped.
  const stem = /^(DISPATCH|DEBOUNCE|ALLOWED)_\w{3}/.test(typed) && typed.replace(/Y$/, "");
  const meant =
    VARIABLES.find((known) => known === typed) ??
    VARIABLES.find((known) => stem && known.startsWith(stem)) ??
    nearest(typed, VARIABLES);
  // GITLAB_TOKEN is another program's, and no slip for GITHUB_TOKEN.
  const isAnothers = meant && COMMON_NAME.test(meant) && !meant.startsWith(`${firstWord}_`);
  return meant === name || isAnothers ? undefined : meant;
}
