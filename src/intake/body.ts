export const MAX_BODY_BYTES = 5_000_000;
/**
 * Nesting costs the parser far more memory than the bytes that spell it. No real payload comes near
 * this.
 */
const MAX_BRACKETS = 250_000;

/** The body exactly as it was signed, or nothing when it is over the limit. */
export async function readBody(request: Request): Promise<string | undefined> {
  if (Number(request.headers.get("content-length")) > MAX_BODY_BYTES) return undefined;
  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    bytes += read.value.length;
    if (bytes > MAX_BODY_BYTES) return undefined;
    chunks.push(read.value);
  }
  return Buffer.concat(chunks, bytes).toString();
}

/** The JSON object in a JSON or form-encoded body, or a sentence that says why there is none. */
export function decodeBody(body: string, contentType: string): object | string {
  const isForm = contentType.toLowerCase().startsWith("application/x-www-form-urlencoded");
  const text = isForm ? new URLSearchParams(body).get("payload") : body;
  if (text === null) return "the form has no payload field";
  if (hasTooManyBrackets(text))
    return `the body opens more than ${MAX_BRACKETS} objects and arrays`;
  try {
    const json: unknown = JSON.parse(text.trimStart());
    return typeof json === "object" && json !== null && !Array.isArray(json)
      ? json
      : "the body is not a JSON object";
  } catch {
    return "the body is not valid JSON";
  }
}

function hasTooManyBrackets(text: string): boolean {
  if (text.length <= MAX_BRACKETS) return false;
  let count = 0;
  for (const bracket of "[{") {
    for (
      let at = text.indexOf(bracket);
      at >= 0 && count <= MAX_BRACKETS;
      at = text.indexOf(bracket, at + 1)
    )
      count += 1;
  }
  return count > MAX_BRACKETS;
}
