// The page's one way to the server, on the local port and under /owner alike.

import { RequestError, base, post, session } from "./http.js";

/** A link's code starts with this, which tells it from a fragment such as `#request-1001`. */
const CODE_PREFIX = "#lak_";

export const isRemote = base.endsWith("/owner");

const passkey = isRemote ? await import("./passkey.js") : null;

/**
 * Sends a control request, and gives its reply. Under /owner it asks for the passkey whenever the
 * server wants it. It throws a `RequestError`.
 *
 * @param {object} order
 * @param {AbortSignal} [signal] Ends the wait for the server, but not a wait for the owner.
 * @returns {Promise<any>}
 */
export async function send(order, signal) {
  const options = { secret: session.get(), signal };
  if (!passkey) return (await post("/control", order, options)).reply;
  try {
    const { reply, needsTouch } = await post(`${base}/control`, order, options);
    return needsTouch ? await passkey.confirm(reply) : reply;
  } catch (error) {
    if (!(error instanceof RequestError) || error.kind !== "signed-out") throw error;
    await passkey.signIn();
    // The server may have restarted, and given the number on a card here to another request. So
    // the page starts afresh, and the order is not sent again.
    location.reload();
    return new Promise(() => {});
  }
}

/** Trades the link's one-time code for a session, and takes it out of the address bar. */
async function redeemLink() {
  if (!location.hash.startsWith(CODE_PREFIX)) return false;
  const secret = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  // If the code is dead, the first request says how to get another.
  const opened = await post(`${base}/session`, {}, { secret }).catch(() => null);
  if (opened) session.set(opened.reply);
  return opened !== null;
}

if (passkey) {
  if (!session.get()) await passkey.signIn();
} else {
  addEventListener("hashchange", async () => {
    if (await redeemLink()) location.reload();
  });
  await redeemLink();
}
