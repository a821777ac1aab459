// github.com and the data residency sites under ghe.com serve the API from an `api.` subdomain.
// Enterprise Server serves it from a path.

/** The API of the GitHub that a page is on. For github.com, which needs no setting, nothing. */
export function apiUrlOf({ hostname, origin }: URL): string | undefined {
  if (/^(www\.)?github\.com$/.test(hostname)) return undefined;
  return hostname.endsWith(".ghe.com") ? `https://api.${hostname}` : `${origin}/api/v3`;
}

/** Where the GitHub with this API has its pages. */
export function webOriginOf(apiUrl: string): string {
  const { origin, pathname } = new URL(apiUrl);
  return pathname === "/" ? origin.replace("//api.", "//") : origin;
}
