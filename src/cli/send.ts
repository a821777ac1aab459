import { basename } from "node:path";
import { emitterEventNames } from "@octokit/webhooks";
import { readText } from "./files.ts";
import { report } from "./output.ts";
import { Remote, type RemoteOptions } from "./remote.ts";

export async function send(
  file: string,
  options: RemoteOptions & { event?: string },
): Promise<void> {
  const stem = basename(file).toLowerCase().split(".")[0];
  const event =
    options.event?.trim().toLowerCase() ?? emitterEventNames.find((name) => name === stem);
  if (!event)
    throw new Error(
      `The name of ${file} does not begin with an event's. Add --event, ` +
        "such as --event pull_request.",
    );
  const body = readText(file);
  if (!body.trim()) throw new Error(`${file} is empty.`);
  const receipt = await new Remote(options.url).deliver(event, body);
  report(receipt, options, receipt.code < 300, () => [
    `${receipt.code} ${receipt.status}: ${receipt.keys?.join(" ") ?? receipt.reason}`,
  ]);
}
