// The diff of one change, and the net diff of a chat, each with its undo.
//
// A diff stays as it was loaded. So an undo takes back what was on the screen, and nothing newer.

/** @import {Change, DiffPage, View} from "./types.js" */

import { actionButton, confirmAction, give, settle, useUp } from "./actions.js";
import { send } from "./api.js";
import { chatHeader } from "./chat.js";
import { fileBlock } from "./diff.js";
import { heading, make, scroller, setText } from "./dom.js";
import { backButton } from "./navigation.js";
import { chatName, count, dayAndClock, findChat } from "./words.js";

/** Files start open until a page of them has shown this much. */
const OPEN_BYTES = 150_000;

/** The files of a diff, loaded a page at a time. */
class FileList {
  /** @type {string | null | undefined} */
  folder = null;
  /** @type {DiffPage | null} */
  first = null;
  #files = make("div", "files");
  #notes = make("div", "notes");
  #more = actionButton("more-files", "plain", "", () => this.#loadMore());
  #order;
  element = scroller("diff", "Files", this.#notes, this.#files, this.#more);

  /** @param {object} subject A `change` or a `chat`. */
  constructor(subject) {
    this.#order = { order: "diff", ...subject };
    this.#more.hidden = true;
  }

  /** Gives the first page, or null after showing why there is none. */
  async load() {
    this.#notes.replaceChildren(make("p", "quiet", "Loading…"));
    this.#files.replaceChildren();
    this.#more.hidden = true;
    this.first = null;
    try {
      const page = /** @type {DiffPage} */ (await send(this.#order));
      this.first = page;
      this.#notes.replaceChildren(...page.review.remarks.map((text) => make("p", "quiet", text)));
      this.#add(page);
    } catch (error) {
      this.#notes.replaceChildren(make("p", "warning", /** @type {Error} */ (error).message));
    }
    return this.first;
  }

  /** @param {string} text */
  note(text) {
    this.#notes.prepend(make("p", "quiet", text));
  }

  async #loadMore() {
    const skip = this.#files.childElementCount;
    const page = /** @type {DiffPage} */ (await send({ ...this.#order, skip }));
    if (page.last !== this.first?.last)
      throw new Error("There are newer changes. Show them first.");
    this.#add(page);
    this.#files.children[skip]?.querySelector("summary")?.focus({ preventScroll: true });
  }

  /** @param {DiffPage} page */
  #add({ review }) {
    let room = OPEN_BYTES;
    for (const file of review.files) {
      const isOpen = file.hunks.length <= room || review.total === 1;
      if (isOpen) room -= file.hunks.length;
      this.#files.append(fileBlock(file, this.folder, isOpen));
    }
    const left = review.total - this.#files.childElementCount;
    setText(this.#more, `Show more (${count(left, "file")} left)`);
    this.#more.hidden = left <= 0;
  }
}

/**
 * @param {string} chat
 * @param {number} id
 * @returns {View}
 */
export function changeView(chat, id) {
  const files = new FileList({ change: id });
  const back = backButton(chat);
  const facts = make("p", "facts");
  const outcome = make("p", "outcome");
  const undo = actionButton(`undo-${id}`, "danger", "Undo", async () => {
    const report = await give({ order: "undo", change: id });
    if (report === null) return;
    useUp(undo, "Undone");
    setText(outcome, withoutDiff(report));
  });
  undo.disabled = true;

  files.load().then((page) => {
    const change = page?.change;
    if (!change) return;
    setText(facts, `${describe(change)} · ${count(page.review.total, "file")}`);
    if (change.doubt) files.note(`Uncertain, since ${change.doubt}.`);
    if (change.undone) useUp(undo, "Undone");
    else if (!change.reversible) useUp(undo, "Too big to undo");
    else if (change.undoes.length) setText(undo, "Undo this undo");
    settle(undo);
  });
  const top = make("header", "view-top", back, heading(`Change ${id}`), facts);
  const bottom = make("footer", "view-bottom", make("div", "field", outcome, undo));
  return {
    element: make("section", "view", top, files.element, bottom),
    wants: () => ({ timeline: { chat } }),
    update(news) {
      files.folder = findChat(news, chat)?.folder;
      setText(back, chatName(news, chat));
      if (news.timeline?.undone.includes(id)) useUp(undo, "Undone");
    },
  };
}

/**
 * @param {string} chat
 * @returns {View}
 */
export function netView(chat) {
  const header = chatHeader(chat, "net");
  const files = new FileList({ chat });
  const outcome = make("p", "outcome");
  let name = chat;

  const load = async () => {
    useUp(undoAll);
    const page = await files.load();
    const total = page?.review.total ?? 0;
    if (page && !total) files.note("This chat has no change in effect.");
    setText(outcome, total ? `${count(total, "file")} changed` : "");
    undoAll.ariaDisabled = total ? null : "true";
    reload.classList.toggle("unseen", page !== null);
  };
  const reload = actionButton("reload", "unseen", "Show newer", async () => {
    await load();
    files.element.focus();
  });
  const undoAll = actionButton("undo-all", "danger", "Undo all", async () => {
    const seen = files.first;
    const explanation =
      `This takes back what “${name}” did to ${count(seen?.review.total ?? 0, "file")}, as one ` +
      "change that can itself be undone. The chat is told.";
    if (!(await confirmAction("Undo all of this chat?", explanation, "Undo all"))) return;
    const report = await give({ order: "undo_chat", chat, last: seen?.last });
    if (report === null) return;
    await load();
    files.note(withoutDiff(report));
  });

  load();
  const bottom = make(
    "footer",
    "view-bottom",
    make("div", "field", outcome, reload, settle(undoAll)),
  );
  return {
    element: make("section", "view", header.element, files.element, bottom),
    wants: () => ({ timeline: { chat } }),
    update(news) {
      header.update(news);
      name = chatName(news, chat);
      files.folder = findChat(news, chat)?.folder;
      const isBehind = files.first && (news.timeline?.last_change ?? 0) > (files.first.last ?? 0);
      if (isBehind) reload.classList.remove("unseen");
    },
  };
}

/** @param {Change} change */
function describe({ undoes, by_owner, tool, time }) {
  const author = by_owner ? "you" : tool === "shell_run" ? "a command" : tool;
  const what = undoes.length ? `An undo of change ${undoes.join(", ")}, by` : "By";
  return `${what} ${author} · ${dayAndClock(time)}`;
}

/**
 * What an undo's report says of itself, such as what it could not restore.
 * @param {string} report
 */
function withoutDiff(report) {
  const sentences = report.split("\n").filter((line) => !/^([AMDR] |[-+@ []|$)/.test(line));
  return sentences.join(" ");
}
