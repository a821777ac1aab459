import type { Config } from "@netlify/functions";
import { flush } from "../../src/tick/scheduled.ts";

export default flush;

export const config: Config = { schedule: "* * * * *" };
