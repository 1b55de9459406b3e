// Staying up to date by a long poll, and noticing a server that does not answer.

/** @import {News} from "./types.js" */

import { isRemote, send } from "./api.js";

/** The server answers a long poll within 80 seconds, and any other at once. */
const LONG_TIMEOUT_MS = 90_000;
const SHORT_TIMEOUT_MS = 6000;
/** Somebody who comes back to the page after this long gets a check that the server is there. */
const STALE_MS = 20_000;
const UNATTENDED_MS = 120_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 65_000;

/** @type {string | null} */
let known = null;
let round = new AbortController();
let lastAsked = 0;
let lastUsed = Date.now();

/** Asks again now, for an answer at once. */
export function refresh() {
  known = null;
  round.abort();
}

/**
 * Runs for as long as the page is open.
 * @param {() => object} wants What else to ask for.
 * @param {(news: News) => Promise<void>} onNews
 * @param {(error: Error & {kind?: string}) => void} onTrouble
 */
export async function watch(wants, onNews, onTrouble) {
  let retryMs = FIRST_RETRY_MS;
  for (;;) {
    round = new AbortController();
    const { signal } = round;
    // A hidden page does not count as watching, so a request still raises a notification.
    if (document.hidden) {
      await pause(Infinity, signal);
      continue;
    }
    try {
      const news = await ask(wants(), signal);
      if (signal.aborted) continue;
      known = news.stamp;
      retryMs = FIRST_RETRY_MS;
      await onNews(news);
      await pause(restMs(), signal);
    } catch (thrown) {
      if (signal.aborted) continue;
      const error = /** @type {Error & {kind?: string}} */ (thrown);
      known = null;
      onTrouble(error);
      await pause(error.kind === "signed-out" ? Infinity : retryMs, signal);
      retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
    }
  }
}

/**
 * @param {object} wanted
 * @param {AbortSignal} signal
 * @returns {Promise<News>}
 */
async function ask(wanted, signal) {
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, known ? LONG_TIMEOUT_MS : SHORT_TIMEOUT_MS);
  signal.addEventListener("abort", abort);
  if (!known) lastAsked = Date.now();
  try {
    const news = await send({ order: "news", known, ...wanted }, request.signal);
    lastAsked = Date.now();
    return news;
  } catch (error) {
    throw request.signal.aborted ? new Error("Longarm does not answer.") : error;
  } finally {
    clearTimeout(timer);
  }
}

/** A tunnel's requests may be counted, so a busy server is asked less often through one. */
function restMs() {
  if (!isRemote) return 200;
  return Date.now() - lastUsed > UNATTENDED_MS ? 15_000 : 1500;
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal Ends the pause early.
 */
function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(null);
    signal.addEventListener("abort", resolve);
    if (milliseconds < Infinity) setTimeout(resolve, milliseconds);
  });
}

function noteUse() {
  lastUsed = Date.now();
  if (lastUsed - lastAsked < STALE_MS) return;
  lastAsked = lastUsed;
  refresh();
}

for (const type of ["pointermove", "pointerdown", "keydown", "focus"]) {
  addEventListener(type, noteUse);
}
addEventListener("online", refresh);
addEventListener("offline", refresh);
document.addEventListener("visibilitychange", refresh);
