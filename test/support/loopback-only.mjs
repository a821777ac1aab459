// Loaded into a command under test, so that no mistake in it can send a request off this computer.
const realFetch = globalThis.fetch;
globalThis.fetch = (url, init) =>
  new URL(url).hostname === "127.0.0.1"
    ? realFetch(url, init)
    : Promise.reject(new Error(`Nothing may be sent to ${url}.`));
