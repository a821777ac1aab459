import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { MINUTE } from "../src/time.ts";
import { cleanUp, scratchFolder } from "../test/support/cleanup.ts";
import { comment, deliveryOf, push, suite } from "../test/support/payloads.ts";
import { startGitHub, startServer } from "../test/support/processes.ts";
import { randomFrom, times } from "../test/support/random.ts";
import { median, show } from "./measure.ts";

const DELIVERIES = 6000;
const PULLS = 300;
const KILL_AT = [1500, 3000, 4500];

/**
 * The server that `npm start` runs, over real HTTP on loopback and the real clock, killed under
 * load.
 */
export async function soak(): Promise<void> {
  const { github, env } = await startGitHub({
    DEBOUNCE_QUIET_SECONDS: "1",
    DISPATCH_MAX_PER_MINUTE: "1000",
  });
  const cwd = scratchFolder();
  let server = await startServer({ env, cwd });
  const { origin } = server;
  const random = randomFrom(404);
  const acknowledged: { pr: number; at: number; ms: number }[] = [];

  const load = times(DELIVERIES).map((index) => ({ index, pr: 1 + Math.floor(random() * PULLS) }));
  await pMap(
    load,
    async ({ index, pr }) => {
      if (KILL_AT.includes(index)) {
        await server.kill();
        server = await startServer({ env, cwd, port: Number(new URL(origin).port) });
      }
      const at = Date.now();
      const response = await fetch(
        deliveryOf([push, comment, suite, suite][index % 4](pr), { origin }),
      ).catch(() => undefined);
      if (response?.status === 202) acknowledged.push({ pr, at, ms: Date.now() - at });
      await response?.text().catch(() => undefined);
      await sleep(response ? 80 : 500);
    },
    { concurrency: 8 },
  );

  const lost = (): number => {
    const lastRunAt = new Map(github.runs.map(({ inputs, at }) => [Number(inputs.pr_number), at]));
    return acknowledged.filter(({ pr, at }) => !(lastRunAt.get(pr) >= at)).length;
  };
  for (const endAt = Date.now() + 4 * MINUTE; lost() > 0 && Date.now() < endAt; ) await sleep(1000);
  const row = {
    Sent: DELIVERIES,
    Kills: KILL_AT.length,
    Acknowledged: acknowledged.length,
    "Median answer, ms": median(acknowledged.map(({ ms }) => ms)),
    Runs: github.runs.length,
    Lost: lost(),
  };
  await cleanUp();
  show("Soak", [row]);
  if (row.Lost > 0) process.exitCode = 1;
}
