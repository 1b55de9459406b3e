// The list of chats, the latest first.

/** @import {Chat, News} from "./types.js" */

import { button, make, part, setStatus, setText } from "./dom.js";
import { go } from "./navigation.js";
import { refresh } from "./news.js";
import { SteadyList } from "./steady.js";
import { chatDot, clockOrDay, count, entranceOf, hueOf } from "./words.js";

const PAGE = 40;

/** @typedef {Chat & {status: {text: string, tone: string}}} ListedChat */

export class ChatList {
  /** How many chats to ask for. */
  wanted = PAGE;
  /** @type {string | null} */
  #current = null;
  #list = new SteadyList(part("chats"), chatRow);

  constructor() {
    part("more-chats").onclick = () => {
      this.wanted += PAGE;
      refresh();
    };
  }

  /** @param {News} news */
  show(news) {
    // The oldest go first, so that a chat which is still to come differs from the latest ones.
    for (const chat of news.chats.toReversed()) hueOf(chat.id);
    this.#list.show(news.chats.map((chat) => ({ ...chat, status: statusOf(chat, news) })));
    part("more-chats").hidden = news.more_chats === 0;
    this.mark(this.#current);
  }

  /** @param {string | null} id The chat that is open. */
  mark(id) {
    this.#current = id;
    for (const link of part("chats").querySelectorAll("button")) {
      link.ariaCurrent = link.id === `open-${id}` ? "page" : null;
    }
  }

  tick() {
    this.#list.tick();
  }
}

/**
 * @param {Chat} chat
 * @param {News} news
 */
function statusOf(chat, news) {
  const jobs = news.running.filter((job) => job.chat === chat.id);
  if (news.requests.some((request) => request.chat === chat.id)) {
    return { text: "Waits for your approval", tone: "warn" };
  }
  if (jobs.some((job) => news.prompts.some((prompt) => prompt.id === job.id))) {
    return { text: "A command waits for input", tone: "warn" };
  }
  if (jobs.length) return { text: `${count(jobs.length, "command")} running`, tone: "busy" };
  return { text: `${entranceOf(chat)} · ${chat.id.slice(0, 4)}`, tone: "quiet" };
}

/** @param {ListedChat} chat */
function chatRow({ id }) {
  const name = make("span", "name");
  const time = make("time", "");
  const status = make("span", "status");
  const open = () => go({ view: "chat", chat: id });
  const link = button(`open-${id}`, "chat-link", open, chatDot(id), name, time, status);
  return {
    element: make("li", "", link),
    /** @param {ListedChat} chat */
    update(chat) {
      setText(name, chat.name);
      name.title = chat.name;
      setText(time, clockOrDay(chat.last_active));
      setStatus(status, chat.status);
    },
  };
}
