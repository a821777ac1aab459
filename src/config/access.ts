import * as v from "valibot";
import { type Env, setting, splitList } from "./env.ts";

const AdminToken = v.pipe(
  v.string(),
  v.regex(
    /^[\w.~+/-]+=*$/,
    "holds characters that a bearer token cannot. Make one with: openssl rand -hex 32",
  ),
);

const Origin = v.pipe(
  v.string(),
  v.check(
    (origin) => /^https?:\/\/[^/*@?#]+\/?$/.test(origin) && URL.canParse(origin),
    ({ input }) =>
      `holds ${JSON.stringify(input)}. Write each entry as an origin, ` +
      "such as https://dash.example.com.",
  ),
  v.transform((origin) => new URL(origin).origin),
);
const Origins = v.pipe(v.string(), v.transform(splitList), v.array(Origin));

export const readAdminToken = (env: Env): string | undefined =>
  setting(env, "ADMIN_TOKEN", AdminToken);
export const readFeedOrigins = (env: Env): string[] =>
  setting(env, "FEED_ALLOWED_ORIGINS", Origins) ?? [];
