import { githubWebhook } from "../../src/intake/webhook.ts";

export default githubWebhook;
