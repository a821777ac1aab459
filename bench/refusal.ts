import { comment } from "../test/support/payloads.ts";
import { FEED, TestSite } from "../test/support/site.ts";

// Times one hostile request, in a process of its own so that its memory can be capped.

const site = new TestSite(FEED);
const tab = await site.openTab();
await site.deliver(comment(1));

const nested = (depth: number): Buffer =>
  Buffer.from(`{"a":${"[".repeat(depth)}${"]".repeat(depth)}}`);
const deliver = async (options: object): Promise<number> =>
  (await site.deliver(comment(1), options)).code;
const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) });
const [deep, deepest] = [nested(249_000), nested(2_400_000)];

const CASES: Record<string, [string, () => Promise<unknown>]> = {
  oversized: [
    "A body that never ends",
    () => deliver({ body: endless, headers: { "x-hub-signature-256": "sha256=0" } }),
  ],
  nested: ["Signed, 2.4 million deep", () => deliver({ body: deepest })],
  "nested, under the limit": ["Signed, 249,000 deep", () => deliver({ body: deep })],
  cursor: [
    "A cursor of 1 MB",
    async () =>
      (await Object.assign(tab, { cursor: "9".repeat(1e6) }).poll()).expired
        ? "expired"
        : "accepted",
  ],
};

const [name, send] = CASES[process.argv[2]];
const startedAt = performance.now();
const answer = await send();
process.stdout.write(
  JSON.stringify({ Input: name, Answer: String(answer), ms: performance.now() - startedAt }),
);
