import { getStore } from "@netlify/blobs";
import { Octokit } from "@octokit/rest";
import { Webhooks } from "@octokit/webhooks";

// The baseline: one read-modify-write blob per pull request, and a tick that reads them all. Its
// keys are escaped, so that it works at all.

const open = (): ReturnType<typeof getStore> => getStore({ name: "naive", consistency: "strong" });

async function webhook(request: Request): Promise<Response> {
  const body = await request.text();
  const signature = request.headers.get("x-hub-signature-256") ?? "";
  if (
    !(await new Webhooks({ secret: process.env.GITHUB_WEBHOOK_SECRET }).verify(body, signature))
  ) {
    return new Response(null, { status: 401 });
  }
  const { repository, pull_request } = JSON.parse(body);
  const key = `${repository.full_name}/${pull_request.number}`;
  const record = (await open().get(key, { type: "json" })) ?? { lastDispatchAt: 0 };
  await open().setJSON(key, { ...record, lastEventAt: Date.now() });
  return Response.json({ status: "recorded" }, { status: 202 });
}

async function flush(): Promise<Response> {
  const store = open();
  const { rest } = new Octokit({
    auth: process.env.GITHUB_TOKEN,
    baseUrl: process.env.GITHUB_API_URL,
  });
  for (const { key } of (await store.list()).blobs) {
    const record = await store.get(key, { type: "json" });
    if (record.lastDispatchAt >= record.lastEventAt || Date.now() - record.lastEventAt < 45_000)
      continue;
    const inputs = { pr_number: key.split("/")[2] };
    await rest.actions.createWorkflowDispatch({
      owner: "acme",
      repo: "automation",
      workflow_id: "refresh.yml",
      ref: "main",
      inputs,
    });
    await store.setJSON(key, { ...record, lastDispatchAt: Date.now() });
  }
  return new Response(null, { status: 204 });
}

export const NAIVE = { "github-webhook": webhook, flush };
