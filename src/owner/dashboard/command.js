// One command: its log, its Stop button, and the box for typing into it.

/** @import {View} from "./types.js" */

import { actionButton, give, once, settle, useUp } from "./actions.js";
import { heading, make, scroller, setStatus, setText } from "./dom.js";
import { Log } from "./log.js";
import { backButton } from "./navigation.js";
import { chatName, dayAndClock, jobStatus } from "./words.js";

/** By the names that the server takes. */
const KEYS = {
  up: "↑",
  down: "↓",
  tab: "Tab",
  escape: "Esc",
  "ctrl-c": "Ctrl-C",
  "ctrl-d": "Ctrl-D",
};
const HIDDEN_HINT = "This goes only to the command.";
const SHOWN_HINT = "The chat sees what the command echoes.";

/**
 * @param {string} chat
 * @param {number} id
 * @param {string} command
 * @returns {View}
 */
export function commandView(chat, id, command) {
  const back = backButton(chat);
  const status = Object.assign(make("span", "status"), { id: "job-status", role: "status" });
  const facts = make("p", "facts");
  const text = scroller("command", "Command", make("pre", "whole", command));
  const log = new Log(id);
  const typing = typingForm(id, () => log.toEnd());
  const stop = actionButton(`stop-${id}`, "danger", "Stop", async () => {
    if ((await give({ order: "kill", id })) !== null) useUp(stop);
  });
  stop.classList.add("unseen");
  typing.element.hidden = true;

  const title = make("div", "title", heading(`Command ${id}`), status, stop);
  const top = make("header", "view-top", back, title, facts, text);
  let hasLoaded = false;
  return {
    element: make("section", "view", top, log.element, typing.element),
    wants: () => ({ log: { id, from: log.end } }),
    update(news) {
      setText(back, chatName(news, chat));
      if (!news.log) return;
      const { job } = news.log;
      setStatus(status, jobStatus(job, news));
      const confinement = job.sandboxed ? "in the sandbox" : "with no sandbox";
      setText(facts, `${dayAndClock(job.started)} · ${confinement} · ${job.folder}`);
      facts.title = job.folder;
      if (!hasLoaded && job.exit === null) {
        settle(stop).classList.remove("unseen");
        typing.element.hidden = false;
      }
      hasLoaded = true;
      if (news.prompts.some((prompt) => prompt.id === id && prompt.is_secret)) typing.hide();
      if (job.exit !== null) {
        useUp(stop);
        typing.end();
      }
      const remark = job.remark ? `\n[${job.remark}]` : "";
      log.add({ ...news.log, draft: news.log.draft + remark });
    },
    tick: () => log.tick(),
  };
}

/**
 * @param {number} id
 * @param {() => void} onSent
 */
function typingForm(id, onSent) {
  const input = Object.assign(make("input", ""), {
    id: "typed",
    ariaLabel: "Text for the command",
    placeholder: "Type into the command",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
  });
  const isSecret = Object.assign(make("input", ""), { id: "hide", type: "checkbox" });
  const hint = make("p", "facts", SHOWN_HINT);
  const submit = Object.assign(make("button", "primary", "Enter"), { id: "enter" });
  const keys = Object.entries(KEYS).map(([key, label]) => {
    const press = () => give({ order: "type", id, keys: [key] });
    const control = actionButton(
      `key-${key}`,
      key.startsWith("ctrl") ? "" : "repeats",
      label,
      press,
    );
    return Object.assign(control, { ariaLabel: `Press ${key}` });
  });
  const extras = make("div", "keys", make("label", "", isSecret, "Hide"), ...keys);
  const form = make("form", "view-bottom", make("div", "field", input, submit), extras, hint);

  const showMode = () => {
    input.type = isSecret.checked ? "password" : "text";
    setText(hint, isSecret.checked ? HIDDEN_HINT : SHOWN_HINT);
  };
  const send = async () => {
    const order = {
      order: "type",
      id,
      text: input.value,
      keys: ["enter"],
      secret: isSecret.checked,
    };
    const isSent = (await give(order)) !== null;
    input.ariaInvalid = isSent ? null : "true";
    if (!isSent) return;
    if (input.value.startsWith(order.text)) input.value = input.value.slice(order.text.length);
    onSent();
  };
  // Hiding is turned on for a password, but never off, which would show what was typed.
  let isChosen = false;
  isSecret.onchange = () => {
    isChosen = !isSecret.checked;
    showMode();
  };
  input.oninput = () => (input.ariaInvalid = null);
  form.onsubmit = (event) => {
    event.preventDefault();
    once([submit], send).then(() => (isChosen = false));
  };
  return {
    element: form,
    hide() {
      if (isChosen) return;
      isSecret.checked = true;
      showMode();
    },
    end() {
      [submit, ...keys].forEach((control) => useUp(control));
      input.readOnly = true;
      setText(hint, "The command has ended.");
    },
  };
}
