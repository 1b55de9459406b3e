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
  if (!passkey) return (await post("/control", order, { secret: session.get(), signal })).reply;

  const attempt = () => post(`${base}/control`, order, { secret: session.get(), signal });
  const sentWith = session.get();
  const { reply, needsTouch } = await attempt().catch(async (error) => {
    if (!(error instanceof RequestError) || error.kind !== "signed-out") throw error;
    // Another request may have signed in meanwhile.
    if (session.get() === sentWith) await passkey.signIn();
    return attempt();
  });
  return needsTouch ? passkey.confirm(reply) : reply;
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
