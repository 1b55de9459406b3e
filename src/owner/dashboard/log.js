// A command's whole log. It opens at its end, and each stretch that is not loaded is a button.

/** @import {LogPiece} from "./types.js" */

import { once } from "./actions.js";
import { send } from "./api.js";
import { button, make, scroller, setText } from "./dom.js";
import { refresh } from "./news.js";
import { Follower, isSelected } from "./steady.js";
import { size } from "./words.js";

/** Text is kept in blocks of about this size, so that more of it is quick to lay out. */
const BLOCK_BYTES = 64 * 1024;
/** A log that is left to follow drops its oldest blocks past this. They can be loaded again. */
const KEPT_BYTES = 2 * 1024 * 1024;

export class Log {
  /** The offset up to which the log has been taken in. */
  end = 0;
  #settled = make("div", "");
  #draft = make("pre", "");
  #scroller = scroller("output", "Output", this.#settled, this.#draft);
  #follower = new Follower(this.#scroller);
  /** The blocks that came as news, oldest first. @type {{start: number, block: HTMLElement}[]} */
  #blocks = [];
  #state = /** @type {"empty" | "current" | "held"} */ ("empty");
  #isTrimmed = true;
  #id;
  element = this.#follower.element;

  /** @param {number} id */
  constructor(id) {
    this.#id = id;
  }

  /** @param {LogPiece} piece What follows `end`. */
  add(piece) {
    // The last lines are redrawn, which would end a selection in them.
    this.#state = this.#draft.textContent && isSelected(this.#draft) ? "held" : "current";
    if (this.#state === "held") return;
    const isAfterGap = piece.start > this.end;
    if (isAfterGap) this.#settled.append(this.#gap(this.end, piece.start));
    if (piece.text) this.#appendText(piece, isAfterGap);
    this.end = piece.end;

    setText(this.#draft, piece.screen ?? piece.draft);
    this.#draft.className = piece.screen === null ? "" : "screen";
    const isBlank = this.end === 0 && !this.#draft.textContent;
    this.#settled.dataset.empty = isBlank ? "No output." : "";
    this.#trim();
    this.#follower.tick();
  }

  tick() {
    if (this.#state === "current") this.#follower.tick();
    if (this.#state !== "held" || isSelected(this.#draft)) return;
    this.#state = "current";
    refresh();
  }

  toEnd() {
    this.#follower.toEnd();
  }

  /**
   * @param {LogPiece} piece
   * @param {boolean} isAfterGap
   */
  #appendText({ start, text }, isAfterGap) {
    const last = this.#blocks.at(-1);
    if (last && !isAfterGap && start - last.start < BLOCK_BYTES) return last.block.append(text);
    const block = make("pre", "", text);
    this.#blocks.push({ start, block });
    this.#settled.append(block);
  }

  #trim() {
    const index = this.#blocks.findIndex(({ start }) => this.end - start <= KEPT_BYTES);
    if (index < 1 || !this.#isTrimmed || !this.#follower.isFree) return;
    this.#blocks.splice(0, index);
    const [{ start, block }] = this.#blocks;
    while (block.previousSibling) block.previousSibling.remove();
    block.before(this.#gap(0, start));
  }

  /**
   * Stands for the log between two offsets, and loads it from its end.
   * @param {number} from
   * @param {number} before
   */
  #gap(from, before) {
    const label = make("span", "quiet");
    const gap = make("div", "gap", label);
    const showSize = () => setText(label, `${size(before - from)} not shown`);

    const loadPiece = async () => {
      /** @type {LogPiece} */
      const piece = await send({ order: "log", id: this.#id, from, before });
      const end = piece.text ? piece.end : from;
      this.#follower.keeping(gap.nextElementSibling ?? this.#draft, () => {
        if (end < before) gap.after(make("p", "gap quiet", `${size(before - end)} were not kept`));
        if (piece.text) gap.after(earlierBlock(piece.text));
        before = piece.text ? piece.start : from;
        showSize();
        if (before <= from) gap.remove();
      });
    };
    /** @param {boolean} isAll */
    const load = async (isAll) => {
      this.#isTrimmed = false;
      do await loadPiece();
      while (isAll && gap.isConnected);
      this.#scroller.focus({ preventScroll: true });
    };
    /** @type {HTMLElement[]} */
    const buttons = [
      button(`log-earlier-${from}`, "", () => once(buttons, () => load(false)), "Show earlier"),
      button(`log-all-${from}`, "", () => once(buttons, () => load(true)), "Show all"),
    ];
    showSize();
    gap.append(...buttons);
    return gap;
  }
}

/**
 * The browser lays it out only once it is near, so tens of megabytes stay quick.
 * @param {string} text
 */
function earlierBlock(text) {
  const block = make("pre", "earlier", text);
  block.style.containIntrinsicHeight = `auto ${text.split("\n").length}lh`;
  return block;
}
