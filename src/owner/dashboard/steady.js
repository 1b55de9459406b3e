// Keeping the page still: nothing moves under the pointer, the focus or a selection.
//
// Rows are made once and updated in place. While a list is in use it only grows at its end, and
// what else has happened to it is caught up with afterwards.

import { button, make } from "./dom.js";

/** A finger cannot hover, so what it touched counts as in use for this long. */
const TOUCH_MS = 2500;
/** A row that has gone stays this long, so that its last words can be read. */
const LINGER_MS = 2500;
const AT_END_PIXELS = 24;

/** @type {{target: Node | null, until: number}} */
const pointer = { target: null, until: 0 };

for (const type of /** @type {const} */ (["pointerover", "pointermove", "pointerdown"])) {
  addEventListener(type, (event) => {
    pointer.target = /** @type {Node} */ (event.target);
    pointer.until = event.pointerType === "touch" ? performance.now() + TOUCH_MS : Infinity;
  });
}
document.documentElement.addEventListener("pointerleave", (event) => {
  if (event.pointerType !== "touch") pointer.target = null;
});

/** @param {Node} node */
export function isSelected(node) {
  const selection = getSelection();
  return selection?.isCollapsed === false && selection.getRangeAt(0).intersectsNode(node);
}

/**
 * Whether the pointer, the keyboard's focus or a selection is in `element`.
 * @param {HTMLElement} element
 */
function isInUse(element) {
  // The node that the pointer was last over may have left the page since.
  const isOver = pointer.target?.isConnected
    ? element.contains(pointer.target)
    : pointer.target !== null && element.matches(":hover");
  const hasFocus = element.querySelector(":focus-visible:not(h2)") !== null;
  return (isOver && performance.now() < pointer.until) || hasFocus || isSelected(element);
}

/**
 * @template Item
 * @typedef {object} ListRow
 * @property {HTMLElement} element
 * @property {(item: Item) => void} [update]
 * @property {() => void} [retire] Its item has gone. The row must keep its size.
 * @property {() => void} [moved] It has just appeared, or is no longer where it was.
 */

/**
 * A list of items with ids.
 * @template {{id: string | number}} Item
 */
export class SteadyList {
  /** @type {Map<Item["id"], {row: ListRow<Item>, goneAt: number | null}>} */
  #entries = new Map();
  /** @type {Item["id"][]} */
  #order = [];
  #element;
  #makeRow;

  /**
   * @param {HTMLElement} element
   * @param {(item: Item) => ListRow<Item>} makeRow
   */
  constructor(element, makeRow) {
    this.#element = element;
    this.#makeRow = makeRow;
  }

  /** @param {Item[]} items */
  show(items) {
    this.#order = items.map((item) => item.id);
    for (const item of items) {
      const entry = this.#entries.get(item.id) ?? this.#add(item);
      entry.goneAt = null;
      entry.row.update?.(item);
    }
    for (const [id, entry] of this.#entries) {
      if (entry.goneAt !== null || this.#order.includes(id)) continue;
      entry.goneAt = performance.now();
      entry.row.retire?.();
    }
    this.tick();
  }

  /** Drops the rows that have gone and puts the rest in order, unless the list is in use. */
  tick() {
    if (isInUse(this.#element.parentElement ?? this.#element)) return;
    const entries = [...this.#entries];
    const gone = entries.filter(([, entry]) => entry.goneAt !== null);
    if (gone.some(([, entry]) => performance.now() - (entry.goneAt ?? 0) < LINGER_MS)) return;

    for (const [id, entry] of gone) {
      entry.row.element.remove();
      this.#entries.delete(id);
    }
    const rows = this.#order.flatMap((id) => this.#entries.get(id)?.row ?? []);
    let hasMoved = gone.length > 0;
    for (const [index, row] of rows.entries()) {
      const present = this.#element.children[index];
      if (present === row.element) continue;
      this.#element.insertBefore(row.element, present);
      hasMoved = true;
    }
    if (hasMoved) rows.forEach((row) => row.moved?.());
  }

  /** @param {Item} item */
  #add(item) {
    const entry = { row: this.#makeRow(item), goneAt: /** @type {number | null} */ (null) };
    this.#entries.set(item.id, entry);
    this.#element.append(entry.row.element);
    entry.row.moved?.();
    return entry;
  }
}

/** Keeps a growing part scrolled to its end, unless it is in use or was scrolled back. */
export class Follower {
  #scroller;
  #jump;
  #isFollowing = true;
  #hasShown = false;

  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.#scroller = scroller;
    const jump = () => {
      this.toEnd();
      scroller.focus({ preventScroll: true });
    };
    this.#jump = button("jump", "jump", jump, "Jump to the latest");
    this.#jump.hidden = true;
    this.element = make("div", "follower", scroller, this.#jump);
    scroller.addEventListener("scroll", () => {
      this.#isFollowing = this.#isAtEnd();
      this.#jump.hidden = this.#isFollowing;
    });
  }

  /** Whether the content may be moved now. */
  get isFree() {
    return this.#isFollowing && !isInUse(this.#scroller);
  }

  /** To be called once there is content, and whenever that may have grown. */
  tick() {
    if (!this.#hasShown || this.isFree) this.toEnd();
    this.#jump.hidden = this.#isAtEnd();
  }

  toEnd() {
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#isFollowing = true;
    this.#hasShown = true;
    this.#jump.hidden = true;
  }

  /**
   * Adds or removes content above `anchor`, which stays where it is.
   * @param {Element} anchor
   * @param {() => void} change
   */
  keeping(anchor, change) {
    const before = anchor.getBoundingClientRect().top;
    change();
    this.#scroller.scrollTop += anchor.getBoundingClientRect().top - before;
  }

  #isAtEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight < AT_END_PIXELS;
  }
}
