// The views that belong to no chat: running commands, grants, and the server itself.

/** @import {Grant, Job, News, View} from "./types.js" */

import { actionButton, confirmAction, give, settle, useUp } from "./actions.js";
import { button, heading, make, scroller, setStatus, setText } from "./dom.js";
import { go } from "./navigation.js";
import { SteadyList } from "./steady.js";
import { chatDot, chatName, clockOrDay, findChat, jobStatus } from "./words.js";

/** @typedef {Job & {name: string, status: {text: string, tone: string}}} ListedJob */
/** @typedef {{id: string, value: string, isFault?: boolean}} Fact */

/**
 * @param {string} title
 * @param {string} explanation
 * @param {HTMLElement} content
 */
function frame(title, explanation, content) {
  const top = make("header", "view-top", heading(title), make("p", "quiet", explanation));
  return make("section", "view", top, scroller("content", title, content));
}

/**
 * @param {string} id
 * @param {string} whenEmpty
 */
function list(id, whenEmpty) {
  const element = Object.assign(make("ul", "lines"), { id });
  element.dataset.empty = whenEmpty;
  return element;
}

/** @returns {View} */
export function welcomeView() {
  const explanation = "Each chat's calls, commands and changes appear here as it works.";
  return { element: frame("No chats yet", explanation, make("div", "")), update() {} };
}

/** @returns {View} */
export function runningView() {
  const element = list("jobs", "No command is running.");
  const rows = new SteadyList(element, jobRow);
  return {
    element: frame("Running", "The commands of every chat that have not ended.", element),
    update(news) {
      const describe = (/** @type {Job} */ job) => {
        return { ...job, name: chatName(news, job.chat), status: jobStatus(job, news) };
      };
      rows.show(news.running.map(describe));
    },
    tick: () => rows.tick(),
  };
}

/** @param {ListedJob} job */
function jobRow({ id, chat, command, name, started }) {
  const status = make("span", "status");
  const from = make("span", "from", chatDot(chat), `${name} · since ${clockOrDay(started)}`);
  const text = make("span", "fill", make("code", "", command), from);
  const open = () => go({ view: "command", chat, id, command });
  return {
    element: make("li", "", button(`job-${id}`, "line", open, text, status)),
    update: (/** @type {ListedJob} */ job) => setStatus(status, job.status),
    retire: () => setStatus(status, { text: "Ended", tone: "quiet" }),
  };
}

/** @returns {View} */
export function grantsView() {
  const element = list("grants", "There are no grants.");
  const rows = new SteadyList(element, grantRow);
  const explanation = "Standing approvals, added folders, and the clients and devices you let in.";
  return {
    element: frame("Grants", explanation, element),
    update: (news) => rows.show(news.grants.map((grant) => withChatName(grant, news))),
    tick: () => rows.tick(),
  };
}

/**
 * @param {Grant} grant
 * @param {News} news
 */
function withChatName(grant, news) {
  const chat = findChat(news, /for the chat (\w+)$/.exec(grant.allows)?.[1] ?? "");
  return chat ? { ...grant, allows: `${grant.allows} (${chat.name})` } : grant;
}

/** @param {Grant} grant */
function grantRow({ id, allows }) {
  const isDevice = allows.startsWith("the device ");
  const warning =
    `Grant ${id} allows ${allows}. That may be the device you are using. ` +
    "It can be added again only from the computer.";
  const retire = () => {
    useUp(revoke, "Ended");
    element.classList.add("closed");
  };
  const revoke = actionButton(`revoke-${id}`, "danger", "Revoke", async () => {
    if (isDevice && !(await confirmAction("Revoke this device?", warning, "Revoke"))) return;
    if ((await give({ order: "revoke", id })) !== null) retire();
  });
  revoke.ariaDescription = allows;
  const text = make("p", "fill", make("span", "from", `Grant ${id}`), allows);
  const element = make("li", "line", text, revoke);
  return { element, retire, moved: () => settle(revoke) };
}

/**
 * What keeps the server from working as it should.
 * @param {News} news
 */
export function faultsOf({ status, faults }) {
  const { tunnel, policy_fault } = status;
  const all = [...faults];
  if (tunnel.cause) all.push(`The tunnel is down: ${tunnel.cause}`);
  if (policy_fault) all.push(`Your last edit to the policy is not in force: ${policy_fault}`);
  return all;
}

/** @returns {View} */
export function serverView() {
  const element = list("server", "");
  const rows = new SteadyList(element, factRow);
  return {
    element: frame("Server", "How Longarm is set up. Settings change on its computer.", element),
    update: (news) => rows.show(factsOf(news)),
    tick: () => rows.tick(),
  };
}

/**
 * @param {News} news
 * @returns {Fact[]}
 */
function factsOf(news) {
  const { status } = news;
  const { state, address } = status.tunnel;
  const settings = Object.entries(news.policy).map(([name, value]) => `${name} = ${value}`);
  const faults = faultsOf(news).join("\n");
  return [
    ...(faults ? [{ id: "Faults", value: faults, isFault: true }] : []),
    { id: "Workspace", value: status.workspace },
    { id: "Tunnel", value: address ? `${state}: ${address}` : state },
    { id: "Local address", value: status.local_url },
    { id: "Owner", value: status.owner },
    { id: "Sandbox", value: status.sandbox },
    { id: "Policy", value: [status.policy, ...settings].join("\n") },
    { id: "Version", value: status.version },
  ];
}

/** @param {Fact} fact */
function factRow({ id, isFault }) {
  const value = make("p", isFault ? "fill warning" : "fill");
  return {
    element: make("li", "line fact", make("span", "quiet", id), value),
    update: (/** @type {Fact} */ fact) => setText(value, fact.value),
  };
}
