// The calls that wait for approval. A card shows all of its call, and its buttons come after that.

/** @import {ApprovalRequest, News} from "./types.js" */

import { give, once, settle, showError, useUp } from "./actions.js";
import { diffLines } from "./diff.js";
import { button, make, part, setStatus } from "./dom.js";
import { SteadyList } from "./steady.js";
import { chatDot, chatName, count } from "./words.js";

/** @typedef {ApprovalRequest & {name: string}} NamedRequest */

/** How the server ends the diff of a copy, a deletion or an undo that is too long to show. */
const CUT_NOTE = /\n\[\d+ more bytes are not shown\]$/;

export class RequestList {
  #list = new SteadyList(part("approvals"), requestCard);

  /** @param {News} news */
  show(news) {
    this.#list.show(news.requests.map((own) => ({ ...own, name: chatName(news, own.chat) })));
  }

  /** @param {number} id The request that a link names. */
  reveal(id) {
    const card = document.getElementById(`card-${id}`);
    if (!card) return showError(`Request ${id} no longer waits. It was answered, or has expired.`);
    card.scrollIntoView();
    card.querySelector("h3")?.focus({ preventScroll: true });
  }

  tick() {
    this.#list.tick();
  }
}

/** @param {NamedRequest} request */
function requestCard(request) {
  const { id } = request;
  const state = make("span", "status");
  setStatus(state, { text: "Waiting", tone: "warn" });
  const title = Object.assign(make("h3", "", `Request ${id}`), { tabIndex: -1 });
  const card = make("li", "request", make("header", "", title, state));
  card.id = `card-${id}`;
  card.append(make("p", "from", chatDot(request.chat), request.name), ...describe(request));

  /** @type {HTMLButtonElement[]} */
  const buttons = [];
  /** @param {{text: string, tone: string}} status */
  const close = (status) => {
    setStatus(state, status);
    card.classList.add("closed");
    buttons.forEach((control) => useUp(control));
  };
  /** @type {(answer: string, label: string, className: string) => HTMLButtonElement} */
  const choice = (answer, label, className) => {
    const send = async () => {
      if ((await give({ order: "answer", id, answer })) === null) return;
      close(
        answer === "deny" ? { text: "Denied", tone: "bad" } : { text: "Approved", tone: "good" },
      );
    };
    const control = button(`${answer}-${id}`, className, () => once(buttons, send), label);
    buttons.push(control);
    return control;
  };

  const answers = [choice("once", "Approve once", "primary"), choice("deny", "Deny", "")];
  card.append(...allowance("Approving also allows:", request.once_allows));
  card.append(make("div", "buttons", ...answers));
  if (request.chat_allows.length) {
    const untilEnd = allowance(
      "Until the chat or the server ends, without asking:",
      request.chat_allows,
    );
    const forGood = allowance("Until you revoke it, without asking:", request.always_allows);
    card.append(make("div", "standing", ...untilEnd, choice("chat", "Allow for this chat", "")));
    card.append(make("div", "standing", ...forGood, choice("always", "Always allow", "")));
  }
  return {
    element: card,
    moved: () => buttons.forEach(settle),
    retire() {
      if (!card.classList.contains("closed")) close({ text: "No longer waits", tone: "quiet" });
    },
  };
}

/** @param {ApprovalRequest} request */
function describe({ tool, summary, detail, reasons }) {
  const lineCount = summary.trimEnd().split("\n").length;
  const isDiff = /^[AMDR] /.test(summary) && /^[AMDR] /.test(detail) && tool !== "shell_run";
  const length = lineCount > 1 ? `, ${count(lineCount, "line")}` : "";
  const parts = [make("p", "quiet", tool + length), make("pre", "whole", summary)];
  // The summary of a change to one file is also the first line of its diff.
  const isRepeated = isDiff && detail.startsWith(`${summary}\n`);
  const rest = isRepeated ? detail.slice(summary.length + 1) : detail;
  if (rest) parts.push(isDiff ? diffLines(rest) : make("pre", "detail", rest));
  if (CUT_NOTE.test(detail)) {
    parts.push(
      make("p", "warning", "This is too long to show whole. Approving covers the rest too."),
    );
  }
  return [...parts, ...allowance("Needs your approval for:", reasons)];
}

/**
 * @param {string} lead
 * @param {string[]} items
 */
function allowance(lead, items) {
  if (!items.length) return [];
  return [
    make("p", "quiet", lead),
    make("ul", "points", ...items.map((item) => make("li", "", item))),
  ];
}
