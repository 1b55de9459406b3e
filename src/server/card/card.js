// The card for `project_changes`. It talks JSON-RPC with its host, as MCP Apps lays down.
//
// All text enters the page as text nodes. The card only reads, and calls its tool only on a click.

/**
 * @typedef {{content?: {type: string, text?: string}[], isError?: boolean}} ToolResult
 * @typedef {{heading: string, changes: string, hunks: string | null}} FileDiff
 */

const PROTOCOL_VERSION = "2026-01-26";
/** A host may never send the result, as ChatGPT does not to a chat's first card. */
const RESULT_WAIT_MS = 3000;
const OPEN_FILES = 3;
const LISTED_FILE = /^([AMDR] .*) change (\d[\d, ]*(?:and \d+ more)?(?: \(\d+ entries.*\))?)$/;
const LINE_COUNTS = / \(\+(\d+) -(\d+)\)(?=$| \(mode )/;
/** @type {Record<string, string>} */
const KINDS = { A: "Added", M: "Edited", D: "Deleted", R: "Moved" };
/** @type {Record<string, string>} */
const TONES = { "+": "added", "-": "removed", "@": "hunk" };

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
/** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
const awaited = new Map();
/** What came with the card's own calls, and was meant for the model. @type {string[]} */
const passedOn = [];
/** @type {Record<string, unknown>} */
let toolArguments = {};
/** The result's text so far, and where it goes on. @type {{text: string, next: number | null}} */
let loaded = { text: "", next: 0 };
let hasResult = false;
let lastId = 0;

/** @param {object} message */
function post(message) {
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
function request(method, params) {
  const id = ++lastId;
  post({ id, method, params });
  return new Promise((resolve, reject) => awaited.set(id, { resolve, reject }));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {ToolResult} result */
const textsOf = (result) => (result.content ?? []).flatMap((block) => block.text ?? []);

/**
 * Adds a page of the result to those that are loaded.
 * @param {string} page A head line, and then the body.
 * @param {number} offset
 */
function takePage(page, offset) {
  const [head] = page.split("\n", 1);
  const body = page.slice(head.length + 1);
  const next = /\bnext_offset=(\d+)/.exec(head)?.[1];
  // A page that is not the last ends with a note for the model. Offsets count bytes.
  const bytes = new TextEncoder().encode(body).slice(0, next ? Number(next) - offset : Infinity);
  const text = (offset ? loaded.text : "") + new TextDecoder().decode(bytes);
  loaded = { text, next: next ? Number(next) : null };
}

/** The text is a list of files and remarks, and then each file's hunks after an empty line. */
function parse() {
  const whole = loaded.next === null ? loaded.text : loaded.text.replace(/[^\n]*$/, "");
  const [list, ...sections] = whole.replace(/\n$/, "").split("\n\n");
  /** @type {FileDiff[]} */
  const files = [];
  const remarks = [];
  for (const line of list.split("\n").filter(Boolean)) {
    const listed = LISTED_FILE.exec(line);
    if (listed) files.push({ heading: listed[1], changes: listed[2], hunks: null });
    else remarks.push(line);
  }
  for (const section of sections) {
    const [heading] = section.split("\n", 1);
    const file = files.find((own) => own.heading === heading && own.hunks === null);
    if (file) file.hunks = section.slice(heading.length + 1);
  }
  return { files, remarks };
}

/**
 * The folder that holds every file, with its last separator.
 * @param {FileDiff[]} files
 */
function commonFolder(files) {
  const paths = files.map((file) => file.heading.slice(2).split(/ \(| -> /)[0]);
  let folder = paths[0]?.replace(/[^\\/]*[\\/]?$/, "") ?? "";
  while (!paths.every((path) => path.startsWith(folder) && path !== folder) && folder) {
    folder = folder.replace(/[^\\/]*[\\/]$/, "");
  }
  return folder;
}

/**
 * @param {FileDiff} file
 * @param {string} folder
 */
function fileBlock({ heading, changes, hunks }, folder) {
  const counts = LINE_COUNTS.exec(heading);
  const path = heading.slice(2 + folder.length).replace(LINE_COUNTS, "");
  const summary = make(
    "summary",
    "",
    make("span", "path", path),
    make("span", "quiet", KINDS[heading[0]]),
  );
  if (counts)
    summary.append(make("span", "plus", `+${counts[1]}`), make("span", "minus", `−${counts[2]}`));
  const lines = make("pre", "");
  for (const line of hunks?.split("\n") ?? [])
    lines.append(make("span", TONES[line[0]] ?? "", `${line}\n`));
  const isMissing = counts && hunks === null && loaded.next !== null;
  const note = `Change ${changes}.${isMissing ? " Its lines are not loaded yet." : ""}`;
  return make("details", "", summary, make("p", "quiet", note), lines);
}

/** @param {string[]} notes */
function draw(notes) {
  const { files, remarks } = parse();
  const folder = commonFolder(files);
  const before = main.querySelector(".files");
  const wasOpen = [...(before?.children ?? [])].map((block) => block.hasAttribute("open"));
  const list = make("div", "files");
  for (const [index, file] of files.entries()) {
    const block = fileBlock(file, folder);
    block.toggleAttribute("open", wasOpen[index] ?? files.length <= OPEN_FILES);
    list.append(block);
  }
  const title = `${files.length} ${files.length === 1 ? "file" : "files"} changed`;
  const place = folder ? [make("p", "quiet", `in ${folder}`)] : [];
  const scrollTop = before?.scrollTop ?? 0;
  main.replaceChildren(make("h1", "", title), ...place, list);
  list.scrollTop = scrollTop;
  for (const text of [...remarks, ...notes]) main.append(make("p", "quiet", text));
  if (loaded.next !== null) offerMore("This is only the start. Load more");
}

/** @param {string} label */
function offerMore(label) {
  const button = make("button", "", label);
  button.onclick = async () => {
    button.toggleAttribute("disabled", true);
    main.querySelector(".error")?.remove();
    try {
      await loadMore();
    } catch (error) {
      button.before(make("p", "error", /** @type {Error} */ (error).message));
      button.toggleAttribute("disabled", false);
    }
  };
  main.append(button);
}

async function loadMore() {
  const offset = loaded.next ?? 0;
  const call = { name: "project_changes", arguments: { ...toolArguments, offset } };
  /** @type {ToolResult} */
  const result = await request("tools/call", call);
  const [page = "", ...notices] = textsOf(result);
  if (notices.length) passOn(notices);
  if (result.isError) throw new Error(page);
  takePage(page, offset);
  draw(notices);
}

/**
 * The server gives each notice once, so those that came to the card go on to the model.
 * @param {string[]} notices
 */
function passOn(notices) {
  passedOn.push(...notices);
  const content = passedOn.map((text) => ({ type: "text", text }));
  // If the host refuses, they are still on the card.
  request("ui/update-model-context", { content }).catch(() => {});
}

/** @param {ToolResult} result */
function showResult(result) {
  const [page, ...notices] = textsOf(result);
  if (page === undefined) return showNothing("The host did not pass the diff on.");
  hasResult = true;
  if (result.isError) return main.replaceChildren(make("p", "error", page));
  if (toolArguments.offset) return showNothing("The chat read a later part of the diff.");
  takePage(page, 0);
  draw(notices);
}

/** @param {string} why */
function showNothing(why) {
  main.replaceChildren(make("p", "quiet", why));
  offerMore("Load the diff");
}

/** @param {{theme?: string} | undefined} context */
function applyContext(context) {
  if (context?.theme) document.documentElement.style.colorScheme = context.theme;
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params, result, error } = data;
  if (method === "ui/notifications/tool-input") toolArguments = params.arguments ?? {};
  else if (method === "ui/notifications/tool-result") showResult(params);
  else if (method === "ui/notifications/tool-cancelled") showNothing("The call was cancelled.");
  else if (method === "ui/notifications/host-context-changed") applyContext(params);
  else if (method === "ping" || method === "ui/resource-teardown") post({ id, result: {} });
  else if (method && id !== undefined)
    post({ id, error: { code: -32601, message: "Method not found" } });
  else if (error) awaited.get(id)?.reject(new Error(error.message));
  else if (!method) awaited.get(id)?.resolve(result);
});

main.append(make("p", "quiet", "Waiting for the diff…"));
const host = await request("ui/initialize", {
  appInfo: { name: "longarm-changes", version: "1" },
  appCapabilities: {},
  protocolVersion: PROTOCOL_VERSION,
});
applyContext(host.hostContext);
post({ method: "ui/notifications/initialized", params: {} });
new ResizeObserver(() => {
  const height = Math.ceil(main.getBoundingClientRect().height);
  post({ method: "ui/notifications/size-changed", params: { height } });
}).observe(main);
setTimeout(() => hasResult || showNothing("The diff has not arrived."), RESULT_WAIT_MS);
