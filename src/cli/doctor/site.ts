import * as v from "valibot";
import { text } from "../../config/env.ts";
import { messageOf } from "../../log.ts";
import type { ProbeResult } from "../../operator/probe.ts";
import type { Remote } from "../remote.ts";
import { fetchStatus } from "../status.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

const Health = v.object({ reason: v.string() });

/** Checks the running site from outside. */
export async function* checkSite(remote: Remote): AsyncGenerator<Finding> {
  try {
    const { code, reason } = await remote.deliver(
      "ping",
      JSON.stringify({ zen: "Sent by debouncer doctor." }),
    );
    const fix =
      code === 401
        ? " Use one GITHUB_WEBHOOK_SECRET here, on the site and on GitHub, and redeploy."
        : "";
    yield code === 202
      ? ok("webhook", `${remote.origin} is public and accepts a signed ping.`)
      : fail("webhook", `A signed ping was answered ${code}: ${reason}.${fix}`);
  } catch (error) {
    yield fail("webhook", messageOf(error));
    return;
  }

  try {
    yield* text(remote.env, "ADMIN_TOKEN") ? checkInside(remote) : checkWithoutToken(remote);
  } catch (error) {
    yield fail("operator", messageOf(error));
  }
}

const ALIVE = "Ticks are alive, and nothing is stuck.";

async function* checkWithoutToken(remote: Remote): AsyncGenerator<Finding> {
  const { code, json } = await remote.request("/health");
  const reason = v.is(Health, json) ? json.reason : `/health answered ${code}.`;
  yield code === 200
    ? ok("health", ALIVE)
    : fail("health", `${reason} Read the flush function's log.`);
  yield warn("store", "Not checked. Set ADMIN_TOKEN, here and on the site.");
}

async function* checkInside(remote: Remote): AsyncGenerator<Finding> {
  const { problems, paused, dryRun } = await fetchStatus(remote);
  if (problems.length === 0) yield ok("health", ALIVE);
  for (const { reason, detail } of problems) yield fail("health", `${reason} ${detail ?? ""}`);
  if (paused.length > 0)
    yield warn("health", "Dispatches are paused. `debouncer resume` lifts that.");
  if (dryRun) yield warn("health", "DISPATCH_DRY_RUN is on, so no run is started.");

  const probe = await remote.ask<ProbeResult>("POST", "/api/probe", {
    conditionalWrites: v.boolean(),
  });
  yield probe.conditionalWrites
    ? ok("store", "It lets exactly one of several conditional writes win.")
    : fail(
        "store",
        "It does not honour conditional writes, so events can be lost. Run doctor again; if it stays so, tell Netlify support.",
      );
  yield probe.listsFreshWrites
    ? ok("store", "It lists what was just written.")
    : fail(
        "store",
        "Its listing lags. Nothing is lost, but refreshes and the feed run late by as much. If it stays so, tell Netlify support.",
      );
}
