// Making elements. All text enters the page as text nodes; nothing here parses HTML.

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} id
 * @param {string} className
 * @param {() => unknown} onclick
 * @param {(Node | string)[]} children
 */
export function button(id, className, onclick, ...children) {
  const element = make("button", className, ...children);
  element.type = "button";
  element.onclick = () => void onclick();
  if (id) element.id = id;
  return element;
}

/**
 * A view's heading, which takes the focus when the view is opened.
 * @param {string} text
 */
export function heading(text) {
  return Object.assign(make("h2", "", text), { id: "title", tabIndex: -1 });
}

/**
 * A part that scrolls, by keyboard too.
 * @param {string} id
 * @param {string} label
 * @param {Node[]} children
 */
export function scroller(id, label, ...children) {
  const element = make("div", "scroller", ...children);
  return Object.assign(element, { id, tabIndex: 0, role: "region", ariaLabel: label });
}

/**
 * Leaves text that is already right alone, since writing it again would end a selection.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {HTMLElement} element
 * @param {{text: string, tone: string}} status
 */
export function setStatus(element, { text, tone }) {
  setText(element, text);
  element.dataset.tone = tone;
}
