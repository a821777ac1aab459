import type { Config } from "@netlify/functions";
import { flush } from "../../src/flush/flush.ts";

export default flush;

export const config: Config = { schedule: "* * * * *" };
