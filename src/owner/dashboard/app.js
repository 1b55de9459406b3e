// The dashboard. All text enters the page as text nodes; nothing here parses HTML.

/**
 * @typedef {{id: number, chat: string, tool: string, summary: string, detail: string, reasons: string[],
 *   standing: unknown[]}} ApprovalRequest
 * @typedef {{id: string, time: string, chat: string, tool: string, summary: string, decision: string,
 *   outcome: string | null}} Call
 * @typedef {{id: number, command: string, shell: string, exit: number | null}} Job
 * @typedef {{id: number, time: string, tool: string, summary: string, reversible: boolean, undone: boolean,
 *   uncertain: boolean, diff: string | null}} Change
 * @typedef {{id: string, entrance: string, folder: string}} Chat
 * @typedef {{id: number, allows: string}} Grant
 * @typedef {{version: string, local_url: string, tunnel: {state: string, address?: string, cause?: string},
 *   owner: string, workspace: string, policy: string, policy_fault: string | null, sandbox: string,
 *   paused: boolean, running_commands: number}} Status
 * @typedef {{status: Status, policy: Record<string, string | boolean>, approvals: ApprovalRequest[], grants: Grant[],
 *   chats: Chat[], calls: Call[], jobs: Job[], output: {id: number, text: string} | null,
 *   changes: Change[]}} Overview
 */

const REFRESH_MS = 500;
/** A request that has just appeared or moved must not catch a click that was meant for another. */
const SETTLE_MS = 600;

/** @type {{job: number | null, change: number | null, chat: string | null}} */
const chosen = { job: null, change: null, chat: null };
/** What each part of the page was last drawn from. @type {Map<string, string>} */
const drawn = new Map();
let workspace = "";
let reportTimer = 0;

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} key Finds the button again after a redraw, so that it keeps the focus.
 * @param {string} className
 * @param {() => unknown} act
 * @param {(Node | string)[]} children
 */
function button(key, className, act, ...children) {
  return Object.assign(make("button", className, ...children), { id: key, type: "button", onclick: act });
}

/** @param {string} text */
function code(text) {
  return Object.assign(make("code", "fill", text.replaceAll(`${workspace}/`, "")), { title: text });
}

/** @param {string} moment */
const clock = (moment) => make("time", "", new Date(moment).toLocaleTimeString([], { hour12: false }));

/** @param {string} text */
function diff(text) {
  /** @type {Record<string, string>} */
  const tones = { "+": "good", "-": "bad", "@": "quiet" };
  const lines = text.trimEnd().split("\n").map((line) => make("span", tones[line[0]] ?? "", `${line}\n`));
  const block = Object.assign(make("pre", ""), { tabIndex: 0 });
  lines.forEach((line) => block.append(line));
  return block;
}

/**
 * Redraws a part only when its data has changed, which keeps selections and scrolling.
 * @template Item
 * @param {string} id
 * @param {Item[]} items
 * @param {(item: Item) => Node | Node[]} render
 * @param {string} [whenEmpty]
 */
function draw(id, items, render, whenEmpty) {
  const data = JSON.stringify(items);
  if (drawn.get(id) === data) return;
  drawn.set(id, data);
  const focused = document.activeElement?.id;
  const empty = whenEmpty ? [make(part(id) instanceof HTMLOListElement ? "li" : "p", "nothing", whenEmpty)] : [];
  part(id).replaceChildren(...(items.length ? items.flatMap(render) : empty));
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
}

/**
 * @param {string} route
 * @param {string | null} secret
 * @param {object} body
 */
async function post(route, secret, body) {
  const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
  const response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("Longarm is not running. When it is, run `longarm dashboard` for a new link.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

/** @param {object} order */
const send = (order) => post("/control", sessionStorage.getItem("session"), order);

/** @param {object} order */
async function give(order) {
  const said = await send(order).catch((/** @type {Error} */ error) => error.message);
  part("report").textContent = said.split("\n")[0];
  clearTimeout(reportTimer);
  reportTimer = setTimeout(() => part("report").replaceChildren(), 6000);
  await refresh();
}

/** @param {Partial<typeof chosen>} choice */
function choose(choice) {
  Object.assign(chosen, choice);
  return refresh();
}

/** @param {ApprovalRequest} request */
function requestCard({ id, tool, chat, summary, detail, reasons, standing }) {
  /** @type {(answer: string, label: string, className?: string) => HTMLButtonElement} */
  const choice = (answer, label, className = "") => {
    const made = button(`${answer}-${id}`, className, () => give({ order: "answer", id, answer }), label);
    made.disabled = true;
    setTimeout(() => (made.disabled = false), SETTLE_MS);
    return made;
  };
  const wider = standing.length ? [choice("chat", "Allow for this chat"), choice("always", "Always allow here")] : [];
  return make(
    "article",
    "card request",
    make("h2", "", `Request ${id}: ${tool}, from the chat ${chat}`),
    ...(detail.startsWith(`${summary}\n`) ? [] : [make("pre", "", summary)]),
    ...(detail ? [diff(detail)] : []),
    ...reasons.map((reason) => make("p", "", `Needs approval: ${reason}`)),
    make("div", "actions", choice("once", "Approve once", "primary"), ...wider, choice("deny", "Deny")),
  );
}

/** @param {Call} call */
function callRow({ time, tool, summary, decision, outcome, chat }) {
  const failed = /^[A-Z_]+:|exit=[1-9]/.test(outcome ?? "");
  const tone = decision === "pending" || outcome === null ? "warn" : failed ? "bad" : "quiet";
  const result = Object.assign(make("code", `outcome ${tone}`, outcome ?? "working"), { title: `${outcome} (${chat})` });
  return make("li", "row", clock(time), make("span", "tool", tool), code(summary), result);
}

/** @param {Job & {open: boolean}} job */
function jobRow({ id, command, exit, open }) {
  const state = make("code", exit === null ? "warn" : exit ? "bad" : "good", exit === null ? "running" : `exit ${exit}`);
  const row = button(`job-${id}`, "row", () => choose({ job: chosen.job === id ? null : id }), code(command), state);
  row.ariaCurrent = String(open);
  return make("li", "", row);
}

/** @param {Change} change */
function changeRow({ id, time, summary, reversible, undone, uncertain, diff: text }) {
  const toggle = () => choose({ change: chosen.change === id ? null : id });
  const number = make("code", "quiet", uncertain ? `#${id} uncertain` : `#${id}`);
  if (uncertain) number.title = "Edits that you or another program made while the command ran may be in it.";
  const row = button(`change-${id}`, "row", toggle, clock(time), number, code(summary));
  row.ariaExpanded = String(text !== null);
  const undo = button(`undo-${id}`, "", () => give({ order: "undo", change: id }), undone ? "Undone" : "Undo");
  undo.disabled = undone || !reversible;
  return make("li", "", make("div", "pair", row, undo), ...(text === null ? [] : [diff(text)]));
}

/** @param {Chat & {checked: boolean}} chat */
function chatRow({ id, entrance, folder, checked }) {
  const onchange = () => choose({ chat: id });
  const radio = Object.assign(make("input", ""), { type: "radio", name: "chat", id: `chat-${id}`, value: id, checked, onchange });
  const name = Object.assign(make("span", "fill", folder.split(/[\\/]/).pop() ?? ""), { title: folder });
  return make("label", "row", radio, make("code", "", id), name, make("span", "quiet", entrance));
}

/** @param {Grant} grant */
function grantRow({ id, allows }) {
  return make("li", "pair", make("p", "", allows), button(`revoke-${id}`, "", () => give({ order: "revoke", id }), "Revoke"));
}

/** @param {[string, string | boolean | null]} fact */
const factRow = ([name, value]) => (value === null ? [] : [make("dt", "", name.replace("_", " ")), make("dd", "", String(value))]);

/** @param {Overview} overview */
function showState({ status, approvals }) {
  const [tone, state] = status.paused
    ? ["bad", "Paused: calls are refused"]
    : approvals.length
      ? ["warn", `${approvals.length} waiting for your approval`]
      : ["good", `Taking calls; ${status.running_commands} running`];
  Object.assign(part("state"), { className: tone, textContent: state });
  const onclick = () => give({ order: "pause", paused: !status.paused });
  Object.assign(part("pause"), { textContent: status.paused ? "Resume" : "Pause", onclick });
  document.title = approvals.length ? `(${approvals.length}) Longarm` : "Longarm";
}

/** @param {Overview["output"]} output */
function showOutput(output) {
  const box = part("output");
  const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 20;
  draw("output", output ? [output] : [], ({ text }) => new Text(text));
  if (isAtEnd) box.scrollTop = box.scrollHeight;
}

/** @param {Overview} overview */
function show(overview) {
  const { status, output, chats } = overview;
  const { tunnel, owner, sandbox, version } = status;
  workspace = status.workspace;
  showState(overview);
  draw("approvals", overview.approvals, requestCard);
  draw("calls", overview.calls, callRow, "No calls yet.");
  draw("jobs", overview.jobs.map((job) => ({ ...job, open: job.id === output?.id })), jobRow, "No commands yet.");
  showOutput(output);
  draw("changes", overview.changes, changeRow, "No file changes yet.");
  const addressee = chats.find((chat) => chat.id === chosen.chat) ?? chats[0];
  const chatRows = chats.map(({ id, entrance, folder }) => ({ id, entrance, folder, checked: id === addressee.id }));
  draw("chats", chatRows, chatRow, "No chats yet.");
  const link = [tunnel.state, tunnel.address ?? tunnel.cause].filter(Boolean).join(": ");
  draw("server", Object.entries({ workspace, local: status.local_url, tunnel: link, owner, version }), factRow);
  draw("policy", Object.entries({ name: status.policy, not_applied: status.policy_fault, ...overview.policy, sandbox }), factRow);
  draw("grants", overview.grants, grantRow);
}

async function refresh() {
  /** @type {Overview | Error} */
  const overview = await send({ order: "overview", job: chosen.job, change: chosen.change }).catch((error) => error);
  const isDown = overview instanceof Error;
  Object.assign(part("trouble"), { hidden: !isDown, textContent: isDown ? overview.message : "" });
  for (const id of ["page", "pause", "state"]) part(id).hidden = isDown;
  if (!isDown) show(overview);
}

/** Trades the link's one-time code for a session, and takes it out of the address bar. */
async function signIn() {
  const code = location.hash.slice(1);
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  const session = await post("/dashboard/session", code, {}).catch(() => null);
  if (session) sessionStorage.setItem("session", session);
}

part("say").onsubmit = (event) => {
  event.preventDefault();
  const [form, message] = /** @type {[HTMLFormElement, HTMLInputElement]} */ ([part("say"), part("message")]);
  give({ order: "say", text: message.value, chat: new FormData(form).get("chat") });
  message.value = "";
};
addEventListener("hashchange", signIn);
await signIn();
for (;;) {
  // A hidden tab does not count as watching, so a request still raises a notification.
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
