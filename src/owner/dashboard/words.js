// How times, numbers, chats and commands are put into words.

/** @import {Chat, Job, News} from "./types.js" */

/** @type {Record<string, string>} */
const ENTRANCES = {
  local: "Local client",
  stdio: "Local client",
  ngrok: "Through ngrok",
  proxy: "Through your proxy",
  openai: "Through OpenAI",
};
const CLOCK = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { day: "numeric", month: "short" });
const GOLDEN_ANGLE = 137.5;

/** @type {Map<string, number>} */
const hues = new Map();

/** @param {string | number} moment */
export const clock = (moment) => CLOCK.format(new Date(moment));

/** @param {string | number} moment */
export const day = (moment) => DAY.format(new Date(moment));

/** @param {string} moment */
export const dayAndClock = (moment) => `${day(moment)}, ${clock(moment)}`;

/** @param {string} moment */
export const clockOrDay = (moment) => (day(moment) === day(Date.now()) ? clock : day)(moment);

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return count(bytes, "byte");
  if (bytes < 1024 ** 2) return `${Math.round(bytes / 1024)} KiB`;
  return `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** @param {Chat} chat */
export const entranceOf = (chat) => ENTRANCES[chat.entrance] ?? chat.entrance;

/**
 * @param {News} news
 * @param {string} id
 */
export const findChat = (news, id) => news.chats.find((chat) => chat.id === id);

/**
 * @param {News} news
 * @param {string} id
 */
export const chatName = (news, id) => findChat(news, id)?.name ?? `Chat ${id}`;

/**
 * A chat's hue is chosen when it is first asked for, far from the last few that were.
 * @param {string} id
 */
export function hueOf(id) {
  if (!hues.has(id)) hues.set(id, (hues.size * GOLDEN_ANGLE) % 360);
  return hues.get(id);
}

/**
 * A chat's dot, which has the same colour wherever the chat is named.
 * @param {string} id
 */
export function chatDot(id) {
  const dot = document.createElement("span");
  dot.className = "dot";
  dot.style.setProperty("--hue", String(hueOf(id)));
  return dot;
}

/**
 * Names the files in a change's summary from the chat's folder, one a line. Never for a command.
 * @param {string} summary
 * @param {string | null | undefined} folder
 */
export function relativePaths(summary, folder) {
  if (!folder) return summary;
  const inside = folder + (folder.includes("\\") ? "\\" : "/");
  const shorten = (/** @type {string} */ entry) =>
    entry.startsWith(inside, 2) ? entry.slice(0, 2) + entry.slice(2 + inside.length) : entry;
  if (summary.startsWith(inside)) return summary.slice(inside.length);
  return summary
    .split(/, (?=[AMDR] )/)
    .map(shorten)
    .join("\n");
}

/**
 * @param {Job} job
 * @param {News} news
 */
export function jobStatus(job, news) {
  if (job.exit === 0) return { text: "Done", tone: "good" };
  if (job.exit !== null) return { text: `Exit ${job.exit}`, tone: "bad" };
  const isWaiting = news.prompts.some((prompt) => prompt.id === job.id);
  return isWaiting ? { text: "Needs input", tone: "warn" } : { text: "Running", tone: "busy" };
}
