import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { Hono } from "hono";
import { RUN_EVENTS } from "../../src/intake/filter.ts";
import { shaOf } from "./payloads.ts";

export const TOKEN = "token-of-the-test";

let key: string;
/** Made here, because a key in the repository would trip Netlify's secret scanning. */
export function appKey() {
  key ??= generateKeyPairSync("rsa", { modulusLength: 2048 })
    .privateKey.export({ type: "pkcs1", format: "pem" })
    .toString();
  return key;
}

export const asApp = () => ({
  GITHUB_TOKEN: undefined,
  GITHUB_APP_ID: "42",
  GITHUB_APP_PRIVATE_KEY: appKey(),
});

/** GitHub's REST API, as far as the product uses it. Runs queue for 5 s and then take 30. */
export class FakeGitHub {
  runs = [];
  /** Check suites by commit: { endsAt, runs?, appId? }. */
  suites = new Map();
  /** Attempts of webhook deliveries, newest first. */
  deliveries = [];
  redelivered = [];
  /** Workflow runs of a source repository, as the API gives them. */
  history = [];
  tokensIssued = 0;
  runnersStalledUntil = 0;
  conclusion = "success";
  defaultBranch = "main";
  workflow = { state: "active", source: readFileSync("examples/refresh.yml", "utf8") };
  installation = {
    id: 9,
    app_slug: "our-app",
    permissions: { actions: "write" },
    events: RUN_EVENTS,
  };
  notInstalledOn = [];
  scopes = "repo";
  isOldEnterpriseServer = false;
  onRun = (_run) => {};
  app = new Hono();

  /** The pull requests, or else the commits, that runs were started for, in order. */
  refreshed = () =>
    this.runs.flatMap(({ targets }) =>
      targets.map((each) => Number(each.pr_number) || each.head_sha),
    );

  constructor(now = Date.now) {
    const { app } = this;
    const notFound = (c) => c.json({ message: "Not Found" }, 404);
    app.notFound(notFound);

    app.use(async (c, next) => {
      const [, token = ""] = c.req.header("authorization")?.split(" ") ?? [];
      if (/^\/app\/|\/installation$/.test(c.req.path)) {
        const { iat, exp } = JSON.parse(
          Buffer.from(token.split(".")[1] ?? "e30", "base64url").toString(),
        );
        if (iat <= now() / 1000 && exp <= now() / 1000 + 600) return next();
        const message =
          "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued";
        return c.json({ message }, 401, { date: new Date(now()).toUTCString() });
      }
      return [TOKEN, "installation-token"].includes(token)
        ? next()
        : c.json({ message: "Bad credentials" }, 401);
    });

    app.on("GET", ["/repos/:owner/:name/installation", "/orgs/:name/installation"], (c) =>
      this.notInstalledOn.includes(c.req.param("name")) ? notFound(c) : c.json(this.installation),
    );
    app.post("/app/installations/9/access_tokens", (c) => {
      this.tokensIssued += 1;
      return c.json({ token: "installation-token" }, 201);
    });

    const hooks = [
      "/app/hook/deliveries",
      "/orgs/acme/hooks/7/deliveries",
      "/repos/acme/widgets/hooks/7/deliveries",
    ];
    app.on("GET", hooks, (c) => {
      const body = JSON.stringify(pageOf(c, this.deliveries, "cursor")).replace(
        /"id":"(\d+)"/g,
        '"id":$1',
      );
      return c.body(body, 200, { "content-type": "application/json" });
    });
    app.on(
      "POST",
      hooks.map((path) => `${path}/:id/attempts`),
      (c) => {
        this.redelivered.push(c.req.param("id"));
        return c.json({}, 202);
      },
    );

    const repo = app.basePath("/repos/:owner/:name");
    repo.get("/", (c) =>
      c.json({ default_branch: this.defaultBranch, private: true }, 200, {
        "x-oauth-scopes": this.scopes,
      }),
    );
    repo.get("/commits/:ref", (c) =>
      c.req.param("ref") === this.defaultBranch
        ? c.json({})
        : c.json({ message: "No commit found" }, 422),
    );
    repo.get("/contents/*", (c) =>
      c.json({ content: Buffer.from(this.workflow.source).toString("base64") }),
    );
    repo.get("/actions/workflows/refresh.yml", (c) =>
      c.json({ state: this.workflow.state, path: ".github/workflows/refresh.yml" }),
    );

    const suitesOf = (sha) =>
      (this.suites.get(sha) ?? []).map(({ endsAt, runs = 1, appId = 1 }) => ({
        status: now() < endsAt ? "in_progress" : "completed",
        latest_check_runs_count: runs,
        app: { id: appId },
      }));

    repo.get("/commits/:sha/check-suites", (c) => {
      const all = suitesOf(c.req.param("sha"));
      return c.json({ total_count: all.length, check_suites: pageOf(c, all) });
    });

    repo.get("/actions/runs", (c) => {
      if (c.req.query("head_sha"))
        return c.json({
          total_count: 0,
          workflow_runs: pageOf(c, suitesOf(c.req.query("head_sha"))),
        });
      const [from, to] = c.req.query("created").split("..").map(Date.parse);
      const all = this.history.filter(
        ({ created_at }) => Date.parse(created_at) >= from && Date.parse(created_at) <= to,
      );
      return c.json({ total_count: all.length, workflow_runs: pageOf(c, all.slice(0, 1000)) });
    });

    repo.get("/actions/runs/:id", (c) => {
      const run = this.runs[Number(c.req.param("id")) - 1];
      const ageMs = now() - run.startsAt;
      const status = ageMs < 0 ? "queued" : ageMs < 30_000 ? "in_progress" : "completed";
      return c.json({
        status,
        conclusion: status === "completed" ? this.conclusion : null,
        head_sha: run.sha,
      });
    });

    repo.post("/actions/workflows/refresh.yml/dispatches", async (c) => {
      const { ref, inputs, return_run_details } = await c.req.json();
      const refuse = (message) => c.json({ message }, 422);
      if (return_run_details && this.isOldEnterpriseServer)
        return refuse('"return_run_details" is not a permitted key.');
      if (JSON.stringify(inputs).length > 65_535) return refuse("inputs are too large");
      const name = `${c.req.param("owner")}/${c.req.param("name")}`;
      const startsAt = Math.max(now(), this.runnersStalledUntil) + 5000;
      const targets = inputs.targets ? JSON.parse(inputs.targets) : [inputs];
      const run = {
        repo: name,
        ref,
        inputs,
        targets,
        at: now(),
        startsAt,
        sha: shaOf("tip", name, ref),
      };
      const id = this.runs.push(run);
      this.onRun(run);
      if (!return_run_details) return c.body(null, 204);
      return c.json({
        workflow_run_id: id,
        html_url: `http://github.localhost/${name}/actions/runs/${id}`,
      });
    });
  }
}

function pageOf(c, items, parameter = "page") {
  const size = Number(c.req.query("per_page") ?? 30);
  const page = Number(c.req.query(parameter) ?? 1);
  const next = new URL(c.req.url);
  next.searchParams.set(parameter, String(page + 1));
  if (page * size < items.length) c.header("link", `<${next}>; rel="next"`);
  return items.slice((page - 1) * size, page * size);
}
