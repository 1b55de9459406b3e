// One chat: its heading, its timeline, and the box for a message to it.

/** @import {News, View} from "./types.js" */

import { give, once } from "./actions.js";
import { button, heading, make, setText } from "./dom.js";
import { go } from "./navigation.js";
import { TimelineList } from "./timeline.js";
import { chatDot, chatName, dayAndClock, entranceOf, findChat } from "./words.js";

/**
 * The top of both of a chat's views.
 * @param {string} id
 * @param {"chat" | "net"} current
 */
export function chatHeader(id, current) {
  const title = heading("");
  const folder = make("p", "facts");
  const facts = make("p", "facts");
  /** @type {(view: "chat" | "net", label: string) => HTMLElement} */
  const tab = (view, label) => {
    const link = button(`tab-${view}`, "", () => go({ view, chat: id }), label);
    link.ariaCurrent = view === current ? "page" : null;
    return link;
  };
  const tabs = make("div", "tabs", tab("chat", "Timeline"), tab("net", "All changes"));
  const name = make("div", "title", chatDot(id), title);
  return {
    element: make("header", "view-top with-tabs", name, folder, facts, tabs),
    /** @param {News} news */
    update(news) {
      const chat = findChat(news, id);
      if (!chat && title.textContent) return;
      setText(title, chatName(news, id));
      setText(folder, chat?.folder ?? "");
      folder.title = chat?.folder ?? "";
      setText(facts, chat ? `${entranceOf(chat)} · since ${dayAndClock(chat.began)} · ${id}` : id);
    },
  };
}

/**
 * @param {string} id
 * @returns {View}
 */
export function chatView(id) {
  const header = chatHeader(id, "chat");
  const timeline = new TimelineList(id);
  return {
    element: make("section", "view", header.element, timeline.element, messageForm(id)),
    wants: () => ({ timeline: { chat: id, follow: timeline.runningJobs() } }),
    update(news) {
      header.update(news);
      return timeline.update(news);
    },
    tick: () => timeline.tick(),
    leave: () => timeline.leave(),
    enter: () => timeline.enter(),
  };
}

/** @param {string} chat The only one that this form's messages go to. */
function messageForm(chat) {
  const input = Object.assign(make("input", ""), {
    id: "message",
    ariaLabel: "Message for this chat",
    placeholder: "Tell this chat something",
    autocomplete: "off",
    required: true,
  });
  const submit = Object.assign(make("button", "primary", "Send"), { id: "send" });
  const form = make("form", "view-bottom", make("div", "field", input, submit));
  const send = async () => {
    const text = input.value;
    const isSent = (await give({ order: "say", chat, text })) !== null;
    input.ariaInvalid = isSent ? null : "true";
    // More may have been typed while this was on its way.
    if (isSent && input.value.startsWith(text)) input.value = input.value.slice(text.length);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    once([submit], send);
  };
  input.oninput = () => (input.ariaInvalid = null);
  return form;
}
