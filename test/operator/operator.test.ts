import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/time.ts";
import { START } from "../support/clock.ts";
import { comment, push, shaOf, suite } from "../support/payloads.ts";
import { times } from "../support/random.ts";
import { ADMIN_TOKEN, FEED, TestSite } from "../support/site.ts";

const basic = (password) => ({
  token: "",
  headers: { authorization: `Basic ${btoa(`anyone:${password}`)}` },
});
const refuseDispatches = (site, fault = { status: 422, message: "No ref found for: main" }) => {
  site.fault = ({ kind }) => kind === "dispatch" && fault;
};

describe("health", () => {
  test("is public, and well while ticks run", async () => {
    const site = new TestSite();
    await site.deliver(comment(1));
    await site.runMinutes(30);
    await site.pass(9 * MINUTE);
    expect(await site.get("/health", { token: "" })).toMatchObject({
      code: 200,
      body: { status: "ok" },
    });
  });

  test.each([
    ["No tick has completed for 11 min", (site) => site.pass(10.5 * MINUTE)],
    [
      "Dispatches keep failing, for 1 pull request",
      (site) => refuseDispatches(site) ?? site.runMinutes(12),
    ],
    [
      "over 30 min late",
      (site) =>
        refuseDispatches(site, { status: 429, headers: { "retry-after": "3600" } }) ??
        site.runMinutes(35),
    ],
    [
      "DISPATCH_REPOSITORY is missing or wrong",
      (site) => site.redeploy({ DISPATCH_REPOSITORY: "acme widgets" }),
    ],
    [
      "ALLOWED_REPOSITORIES is missing or wrong",
      (site) => site.redeploy({ ALLOWED_REPOSITORIES: "acme" }),
    ],
    [
      "GITHUB_WEBHOOK_SECRET is missing or wrong",
      (site) => site.redeploy({ GITHUB_WEBHOOK_SECRET: "" }),
    ],
    ["A stored document cannot be read", (site) => site.blobs.put("ledger", "{}")],
    [
      "A stored document cannot be read",
      (site) => site.blobs.put("feed", "{}") && site.runMinutes(1),
    ],
    [
      "The store does not answer",
      (site) => Object.assign(site, { fault: () => ({ status: 503 }) }),
    ],
    [
      "No tick has completed",
      (site) =>
        Object.assign(site, { fault: ({ kind }) => kind === "list" && { status: 503 } }).runMinutes(
          11,
        ),
    ],
  ])("is 503 with: %s", async (reason, spoil) => {
    const site = new TestSite(FEED);
    await site.runMinutes(1);
    await site.deliver(comment(1));
    await spoil(site);
    const { code, text } = await site.get("/health", { token: "" });
    expect([code, text]).toEqual([503, expect.stringContaining(reason)]);
    expect(text).not.toMatch(/acme|widgets/);
    expect((await site.get("/")).text).toContain("Needs attention");
  });

  test("is not upset by a pause, or by the resume that ends it", async () => {
    const site = new TestSite();
    await site.post("/api/pause");
    await site.deliver(comment(1));
    await site.runMinutes(120);
    expect((await site.get("/health")).code).toBe(200);
    await site.post("/api/resume");
    expect((await site.get("/health")).code).toBe(200);
  });
});

describe("access", () => {
  const ROUTES = [
    "GET /",
    "GET /api/status",
    "GET /api/pulls/acme/widgets/1",
    "POST /api/pause",
    "POST /api/resume/acme/widgets",
    "POST /api/flush",
    "POST /api/probe",
  ];

  test.each([
    ["no token", {}, { token: "" }],
    ["a wrong token", {}, { token: "wrong" }],
    ["a wrong password", {}, basic("wrong")],
    ["ADMIN_TOKEN unset", { ADMIN_TOKEN: undefined }, { token: "undefined" }],
    ["ADMIN_TOKEN blank", { ADMIN_TOKEN: " " }, basic("")],
  ])("with %s every route is shut", async (_, settings, init) => {
    const site = new TestSite(settings);
    for (const [method, path] of ROUTES.map((route) => route.split(" "))) {
      expect((await site.get(path, { method, ...init })).code).toBeOneOf([400, 401, 403]);
    }
    expect(site.requests).toEqual([]);
  });

  test("a browser's login opens the page, and changes nothing", async () => {
    const site = new TestSite();
    expect((await site.get("/", { token: "" })).headers.get("www-authenticate")).toMatch(/^Basic /);
    const page = await site.get("/", basic(ADMIN_TOKEN));
    expect([page.code, page.headers.get("cache-control")]).toEqual([200, "no-store"]);
    expect((await site.post("/api/pause", basic(ADMIN_TOKEN))).code).toBeGreaterThanOrEqual(400);
    expect((await site.get("/api/pause")).code).toBe(404);
    expect(site.sent({ kind: "write" })).toEqual([]);
  });
});

describe("status", () => {
  test("lists what is pending, held and failing, with reasons and due times", async () => {
    const site = new TestSite({ DEBOUNCE_WAIT_FOR_CHECKS: "true" });
    site.github.suites.set(shaOf(2), [{ endsAt: START + HOUR }]);
    site.github.runnersStalledUntil = START + HOUR;
    site.fault = ({ body, kind }) =>
      kind === "dispatch" && body.includes('"3"') && { status: 422, message: "Unexpected inputs" };
    await site.deliverAll([comment(1), suite(2), comment(3)]);
    site.deliverAt(65 * SECOND, comment(1));
    await site.runMinutes(2);
    await site.deliver(comment(4));
    expect((await site.get("/api/status")).body).toMatchObject({
      counts: { pending: 1, held: 2, failing: 1 },
      pending: [
        {
          key: "acme/widgets#4",
          reason: "Waiting for 45 s of quiet.",
          dueAt: "2027-03-01T12:03:15.000Z",
        },
      ],
      held: [
        { key: "acme/widgets#2", waitsFor: "hold", dueAt: "2027-03-01T12:31:00.000Z" },
        { key: "acme/widgets#1", waitsFor: "runner" },
      ],
      failing: [
        {
          key: "acme/widgets#3",
          attempts: 2,
          error: "GitHub answered 422: Unexpected inputs",
          dueAt: "2027-03-01T12:03:55.000Z",
        },
      ],
      recent: [
        { key: "acme/widgets#1", run: "http://github.localhost/acme/automation/actions/runs/1" },
      ],
      lastTick: { at: "2027-03-01T12:02:00.000Z", failed: 1 },
    });
  });

  test("and the page stay small however much is pending", async () => {
    const site = new TestSite();
    await site.post("/api/pause");
    await site.deliverAll(times(3000).map((index) => comment(index + 1)));
    await site.runMinutes(1);
    site.requests = [];
    const { body, text } = await site.get("/api/status");
    expect([body.counts.held, body.held.length, site.requests.length]).toEqual([3000, 50, 3]);
    expect(Math.max(text.length, (await site.get("/")).text.length)).toBeLessThan(30_000);
  });

  test("shows GitHub's words on the page as text", async () => {
    const site = new TestSite();
    refuseDispatches(site, { status: 422, message: "<script>alert(1)</script>" });
    await site.deliver(comment(1));
    await site.runMinutes(1);
    const { text } = await site.get("/");
    expect(text).toContain("&lt;script&gt;alert(1)");
    expect(text).not.toContain("<script");
  });
});

describe("a pull request's story", () => {
  const storyOf = async (site, path = "Acme/Widgets/1") =>
    (await site.get(`/api/pulls/${path}`)).body;

  test("includes a fork's events that no tick has seen, and writes nothing", async () => {
    const site = new TestSite();
    await site.deliver(push(1, { fork: true }));
    await site.runMinutes(1);
    await site.deliver(suite(1, { fork: true }), { headers: { "x-github-delivery": "guid" } });
    expect(await storyOf(site)).toMatchObject({
      state: "pending",
      waitsFor: "quiet",
      lastEvent: { event: "check_suite", deliveryId: "guid", seenByTick: false },
      lastRun: { status: "in_progress" },
    });
    expect(site.sent({ by: "operator", kind: "write" })).toEqual([]);
  });

  test("gives GitHub's own error", async () => {
    const site = new TestSite();
    refuseDispatches(site);
    await site.deliver(comment(1));
    await site.runMinutes(2);
    expect(await storyOf(site)).toMatchObject({
      state: "failing",
      attempts: 2,
      error: expect.stringContaining("No ref found for: main"),
    });
  });

  test("links a run that failed at start-up, and does not call it done", async () => {
    const site = new TestSite();
    site.github.conclusion = "startup_failure";
    await site.deliver(comment(1));
    await site.runMinutes(2);
    const story = await storyOf(site);
    expect(story.lastRun).toMatchObject({
      url: expect.stringContaining("/actions/runs/1"),
      conclusion: "startup_failure",
    });
    expect(story.reason).toContain("startup_failure");
    expect(JSON.stringify([story, (await site.get("/api/status")).body])).not.toMatch(
      /done|success/i,
    );
  });

  test("says where to look when nothing was recorded", async () => {
    const site = new TestSite();
    expect((await storyOf(site)).reason).toContain("Search the webhook's log");
    expect((await storyOf(site, "stranger/widgets/1")).reason).toContain(
      "not in ALLOWED_REPOSITORIES",
    );
    expect((await site.get("/api/pulls/acme/widgets/twelve")).code).toBe(400);
  });
});

describe("controls", () => {
  const THREE = [comment(1), comment(2), comment(3, { repo: "acme/other" })];

  test.each([
    ["", []],
    ["/Acme/Widgets", [3]],
    ["/acme/widgets/1", [2, 3]],
  ])("pause%s records on, and resume catches up", async (scope, meanwhile) => {
    const site = new TestSite();
    await site.post(`/api/pause${scope}`);
    await site.deliverAll(THREE);
    await site.runMinutes(30);
    expect(site.github.refreshed().sort()).toEqual(meanwhile);
    await site.post(`/api/resume${scope}`);
    await site.runMinutes(1);
    expect(site.github.refreshed().sort()).toEqual([1, 2, 3]);
  });

  test("resume keeps to the rate limit", async () => {
    const site = new TestSite({ DISPATCH_MAX_PER_MINUTE: "2" });
    await site.post("/api/pause/acme/widgets");
    await site.post("/api/pause/acme/other/3");
    await site.deliverAll(THREE);
    await site.runMinutes(5);
    expect((await site.post("/api/resume")).body.paused).toEqual([]);
    await site.runMinutes(1);
    expect(site.github.runs).toHaveLength(2);
  });

  test("resume and flush say when a wider pause stands in their way", async () => {
    const site = new TestSite();
    await site.post("/api/pause");
    await site.deliver(comment(1));
    for (const action of ["resume", "flush"])
      expect((await site.post(`/api/${action}/acme/widgets`)).body.effective).toBe(false);
    expect(site.github.runs).toEqual([]);
  });

  test("flush sends its scope at once, unseen events and back-offs included, and leaves no heartbeat", async () => {
    const site = new TestSite();
    refuseDispatches(site);
    await site.deliver(comment(1));
    await site.runMinutes(20);
    site.fault = () => undefined;
    await site.deliverAll(THREE.slice(1));
    expect((await site.post("/api/flush/acme/widgets")).body).toMatchObject({
      effective: true,
      message: expect.stringContaining("Sent 2"),
    });
    expect(site.github.refreshed().sort()).toEqual([1, 2]);
    expect(site.sent({ by: "operator", path: "heartbeat-1" })).toEqual([]);
  });

  test.each([
    ["/api/pause?repository=acme/widgets", {}],
    ["/api/pause", { body: '{"repository":"acme/widgets"}' }],
    ["/api/pause/acme", {}],
    ["/api/pause/acme/widgets/0", {}],
  ])("%s %j is refused, and does not pause everything", async (path, init) => {
    const site = new TestSite();
    expect((await site.post(path, init)).code).toBeOneOf([400, 404]);
    expect(site.requests).toEqual([]);
  });

  test.each(
    times(12).flatMap((step) => [
      ["pause/acme/other", step],
      ["flush", step],
    ]),
  )(
    "%s at %i00 ms into a tick is kept, and makes the tick forget nothing",
    async (action, step) => {
      const site = new TestSite();
      await site.deliverAll([comment(1), comment(2)]);
      site.at(MINUTE + step * 100 - 50, () => site.request(`/api/${action}`, { method: "POST" }));
      await site.runMinutes(4);
      expect(site.github.refreshed()).toEqual([1, 2]);
      expect(site.blobs.json("ledger").paused).toEqual(action === "flush" ? [] : ["acme/other"]);
    },
  );
});

test.each([
  [{}, { conditionalWrites: true, listsFreshWrites: true }],
  [{ honoursConditions: false }, { conditionalWrites: false, listsFreshWrites: true }],
  [{ listingLagMs: MINUTE }, { conditionalWrites: true, listsFreshWrites: false }],
])("the probe of a store with %j finds %j, and cleans up", async (flaw, expected) => {
  const site = new TestSite();
  Object.assign(site.blobs, flaw);
  expect([(await site.post("/api/probe")).body, site.blobs.keys()]).toMatchObject([expected, []]);
});
