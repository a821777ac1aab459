import * as v from "valibot";

/**
 * The body of GitHub's answer, once it has the expected shape. A proxy's sign-in page comes with
 * status 200, so Octokit takes it for success. The error quotes nothing: a body may hold a key.
 */
export async function answerOf<T extends v.GenericSchema>(
  shape: T,
  request: Promise<{ data: unknown }>,
): Promise<v.InferOutput<T>> {
  const { success, output } = v.safeParse(shape, (await request).data);
  if (success) return output;
  throw new Error(
    "something else answered, such as a proxy's sign-in page. Check GITHUB_API_URL and the proxy.",
  );
}

/** Where a webhook delivers. */
export const HookConfig = v.object({ url: v.nullish(v.string(), "") });
