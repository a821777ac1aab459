import type { Config } from "@netlify/functions";
import { changes } from "../../src/feed/changes.ts";

export default changes;

export const config: Config = { path: "/changes" };
