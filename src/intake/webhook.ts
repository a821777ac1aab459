// The verifier of @octokit/webhooks, without the event emitter around it, which would be a fifth of the bundle.
import { verifyWithFallback } from "@octokit/webhooks-methods";
import { ConfigError, orError } from "../config/env.ts";
import { readIntakeSettings, readWebhookSecrets } from "../config/intake.ts";
import { messageOf } from "../log.ts";
import { type Handler, onNetlify, type Platform } from "../platform.ts";
import { netlifyBlobs } from "../store/blobs.ts";
import { MARK } from "../store/marks.ts";
import { SECOND } from "../time.ts";
import { decodeBody, MAX_BODY_BYTES, readBody } from "./body.ts";
import { parsePayload } from "./payload.ts";
import { type Delivery, planDelivery } from "./plan.ts";

/** GitHub gives up after 10 s, and a cold start comes out of that. */
const WRITE_WITHIN_MS = 8 * SECOND;

interface Answer {
  code: number;
  outcome: "recorded" | "ignored" | "refused" | "failed";
  reason?: string | undefined;
  keys?: string[];
  /** What `debouncer simulate` needs to replay the delivery from the log. */
  facts?: Record<string, unknown>;
}

const refuse = (code: number, reason: string): Answer => ({ code, outcome: "refused", reason });

export async function handleDelivery(request: Request, platform: Platform): Promise<Response> {
  const header = (name: string): string => request.headers.get(name)?.slice(0, 100) ?? "";
  const envelope = {
    id: header("x-github-delivery"),
    event: header("x-github-event"),
    at: platform.now(),
  };
  const { code, outcome, reason, keys, facts } = await answer(request, envelope, platform);
  const error = code >= 500 ? reason : undefined;
  const key = keys?.join(" ") || undefined;
  platform.log({
    type: "delivery",
    id: envelope.id,
    event: envelope.event,
    key,
    outcome,
    reason,
    ...facts,
    error,
  });
  const body = outcome === "recorded" ? { status: outcome, keys } : { status: outcome, reason };
  return Response.json(
    body,
    code === 405 ? { status: code, headers: { allow: "POST" } } : { status: code },
  );
}

async function answer(
  request: Request,
  envelope: Omit<Delivery, "payload">,
  platform: Platform,
): Promise<Answer> {
  if (request.method !== "POST") return refuse(405, "deliveries are sent with POST");
  const secrets = orError(() => readWebhookSecrets(platform.env));
  if (secrets instanceof ConfigError) return refuse(503, secrets.message);
  const body = await readBody(request);
  if (body === undefined) return refuse(413, `the body is over ${MAX_BODY_BYTES} bytes`);
  const signature = request.headers.get("x-hub-signature-256");
  const [secret, ...previous] = secrets;
  // The verifier throws on an empty body or signature.
  if (!body || !signature || !(await verifyWithFallback(secret, body, signature, previous))) {
    return refuse(401, "X-Hub-Signature-256 does not match GITHUB_WEBHOOK_SECRET");
  }
  if (!envelope.event) return refuse(400, "the X-GitHub-Event header is missing");
  const json = decodeBody(body, request.headers.get("content-type") ?? "");
  if (typeof json === "string") return refuse(400, json);
  return record(
    { id: envelope.id, event: envelope.event, at: envelope.at, payload: parsePayload(json) },
    platform,
  );
}

async function record(delivery: Delivery, platform: Platform): Promise<Answer> {
  const { keys, marks, reason } = planDelivery(
    delivery,
    readIntakeSettings(platform.env, platform.defaultAllowlist),
  );
  const { action, pull_request, check_suite, sha, state } = delivery.payload;
  const facts = {
    action,
    sha: pull_request?.head?.sha ?? check_suite?.head_sha ?? sha,
    conclusion: check_suite?.conclusion ?? state,
    startedAt: check_suite?.created_at,
  };
  try {
    const open = netlifyBlobs(platform);
    await Promise.all(
      marks.map(({ key, body }) => open(delivery.at + WRITE_WITHIN_MS).write(key, MARK, body)),
    );
  } catch (error) {
    return {
      code: 503,
      outcome: "failed",
      reason: `not recorded; redeliver it. ${messageOf(error)}`,
      keys,
      facts,
    };
  }
  return { code: 202, outcome: reason ? "ignored" : "recorded", reason, keys, facts };
}

/** The function that GitHub delivers to. */
export const githubWebhook: Handler = onNetlify(handleDelivery);
