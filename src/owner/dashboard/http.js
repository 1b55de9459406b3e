// Posting JSON to the server, with failures put into words for people.

/** @typedef {"offline" | "signed-out" | "cancelled" | "refused"} Kind */

const TOUCH_NEEDED = 428;
const STORAGE_KEY = "session";

/** The path of the page, such as `/dashboard`. Its files are served below it. */
export const base = new URL(".", import.meta.url).pathname.slice(0, -1);

export class RequestError extends Error {
  /**
   * @param {Kind} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** A session belongs to one tab. A cookie would also go to other servers on the same host. */
export const session = {
  get: () => sessionStorage.getItem(STORAGE_KEY),
  /** @param {string} secret */
  set: (secret) => sessionStorage.setItem(STORAGE_KEY, secret),
};

/**
 * @param {string} path
 * @param {object} body
 * @param {{secret?: string | null, signal?: AbortSignal}} [options]
 * @returns {Promise<{reply: any, needsTouch: boolean}>}
 */
export async function post(path, body, { secret, signal } = {}) {
  const headers = new Headers({ "Content-Type": "application/json" });
  // Without this, ngrok's free plan may answer with a page of its own.
  headers.set("ngrok-skip-browser-warning", "1");
  if (secret) headers.set("Authorization", `Bearer ${secret}`);
  let response;
  let text;
  try {
    response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal });
    text = await response.text();
  } catch {
    throw interruption(signal);
  }
  const reply = parse(text);
  const needsTouch = response.status === TOUCH_NEEDED;
  if (reply !== undefined && (response.ok || needsTouch)) return { reply, needsTouch };
  throw failure(response.status, text, reply?.error?.message);
}

/** @param {AbortSignal} [signal] */
function interruption(signal) {
  const isCancelled = signal?.aborted && signal.reason?.name !== "TimeoutError";
  return isCancelled
    ? new RequestError("cancelled", "Cancelled.")
    : new RequestError("offline", "Longarm does not answer.");
}

/**
 * @param {number} status
 * @param {string} text
 * @param {string | undefined} message Longarm's own refusals have one, and a proxy's do not.
 */
function failure(status, text, message) {
  if (message) return new RequestError(status === 401 ? "signed-out" : "refused", message);
  if (status === 404 && text === "") {
    const advice = "No device is enrolled. Run `longarm device add` on the computer.";
    return new RequestError("signed-out", advice);
  }
  if (status === 413) return new RequestError("refused", "That is too long to send.");
  if (status === 400 || status === 422) {
    return new RequestError("refused", "Longarm did not understand that. Reload the page.");
  }
  return new RequestError("offline", `Longarm does not answer (HTTP ${status}).`);
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
