import * as v from "valibot";
import { CHECK_THE_ROUTE } from "../../github/clients.ts";

/** The body of GitHub's answer, in the expected shape. The error quotes none: it may hold a key. */
export async function answerOf<T extends v.GenericSchema>(
  shape: T,
  request: Promise<{ data: unknown }>,
): Promise<v.InferOutput<T>> {
  const { success, output } = v.safeParse(shape, (await request).data);
  if (success) return output;
  throw new Error(`something that is not GitHub answered. ${CHECK_THE_ROUTE}`);
}

/** Where a webhook delivers. */
export const HookConfig = v.object({ url: v.nullish(v.string(), "") });
