import type { Config } from "@netlify/functions";
import { operator } from "../../src/operator/operator.ts";

export default operator;

export const config: Config = { path: ["/", "/health", "/api/*"] };
