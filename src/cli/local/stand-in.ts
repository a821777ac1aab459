import { Hono } from "hono";
import type { Env } from "../../config/env.ts";
import type { Inputs } from "../../config/inputs.ts";

export const STAND_IN_ORIGIN = "http://github.localhost";

/** Laid over a site's own settings, these send every dispatch to the stand-in. */
export const standInSettings = (env: Env): Env => ({
  DISPATCH_WORKFLOW: "refresh.yml",
  ...env,
  GITHUB_TOKEN: "stand-in",
  GITHUB_API_URL: STAND_IN_ORIGIN,
});

export interface StandInRun {
  repo: string;
  workflow: string;
  inputs: Inputs;
}

/** A GitHub that accepts every dispatch. Its runs succeed at once, and no checks are ever running. */
export function standIn(onRun: (run: StandInRun) => void): Hono {
  let runs = 0;
  return new Hono()
    .basePath("/repos/:owner/:name")
    .get("/", (c) => c.json({ default_branch: "main" }))
    .get("/actions/runs/:id", (c) => c.json({ status: "completed", conclusion: "success" }))
    .get("/commits/:sha/check-suites", (c) => c.json({ total_count: 0, check_suites: [] }))
    .post("/actions/workflows/:workflow/dispatches", async (c) => {
      const { owner, name, workflow } = c.req.param();
      onRun({
        repo: `${owner}/${name}`,
        workflow,
        inputs: (await c.req.json<{ inputs: Inputs }>()).inputs,
      });
      runs += 1;
      return c.json({
        workflow_run_id: runs,
        html_url: `${STAND_IN_ORIGIN}/${owner}/${name}/actions/runs/${runs}`,
      });
    });
}
