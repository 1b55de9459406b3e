// Giving orders: once for each press, with the outcome said.

import { send } from "./api.js";
import { button, make, part } from "./dom.js";
import { refresh } from "./news.js";

/** A button that has just appeared or moved must not catch a click that was meant for another. */
export const SETTLE_MS = 600;
const REPORT_MS = 5000;
/** After this long with no answer, the page checks that the server is there. */
const SLOW_MS = 2000;

let reportTimer = 0;
/** @type {WeakMap<HTMLButtonElement, number>} */
const settleTimers = new WeakMap();

export function hideError() {
  part("error").hidden = true;
}

/** @param {string} text */
function showReport(text) {
  hideError();
  part("report").textContent = text;
  clearTimeout(reportTimer);
  reportTimer = setTimeout(() => part("report").replaceChildren(), REPORT_MS);
}

/**
 * An error stays until it is dismissed, something else succeeds, or the owner goes elsewhere.
 * @param {unknown} error
 */
export function showError(error) {
  const message = error instanceof Error ? error.message : String(error);
  part("report").replaceChildren();
  part("error-text").textContent = message.replace(/^[a-z]/, (letter) => letter.toUpperCase());
  part("error").hidden = false;
}

/**
 * Gives the server's report, or null after showing why there is none.
 * @param {object} order
 * @returns {Promise<string | null>}
 */
export async function give(order) {
  const slow = setTimeout(refresh, SLOW_MS);
  try {
    /** @type {string} */
    const report = await send(order);
    showReport(report.split("\n")[0]);
    return report;
  } catch (error) {
    showError(error);
    refresh();
    return null;
  } finally {
    clearTimeout(slow);
  }
}

/**
 * Runs `work` unless one of `controls` is at work or has been used up.
 * @param {HTMLElement[]} controls
 * @param {() => Promise<unknown>} work
 */
export async function once(controls, work) {
  if (controls.some((control) => control.ariaBusy || control.ariaDisabled)) return;
  controls.forEach((control) => (control.ariaBusy = "true"));
  try {
    await work();
  } catch (error) {
    showError(error);
  } finally {
    controls.forEach((control) => (control.ariaBusy = null));
  }
}

/**
 * A button whose `work` runs once at a time.
 * @param {string} id
 * @param {string} className
 * @param {string} label
 * @param {() => Promise<unknown>} work
 */
export function actionButton(id, className, label, work) {
  /** @type {HTMLButtonElement} */
  const element = button(id, className, () => once([element], work), label);
  return element;
}

/**
 * Makes a button do nothing more. Unlike a disabled one, it keeps the focus.
 * @param {HTMLElement} control
 * @param {string} [label]
 */
export function useUp(control, label) {
  control.ariaDisabled = "true";
  if (label) control.textContent = label;
}

/** @param {HTMLButtonElement} control */
export function settle(control) {
  control.disabled = true;
  clearTimeout(settleTimers.get(control));
  settleTimers.set(
    control,
    setTimeout(() => (control.disabled = false), SETTLE_MS),
  );
  return control;
}

/**
 * Asks before something large. The focus starts on Cancel.
 * @param {string} question
 * @param {string} explanation
 * @param {string} label
 * @returns {Promise<boolean>}
 */
export function confirmAction(question, explanation, label) {
  const dialog = make("dialog", "", make("h2", "", question), make("p", "", explanation));
  const cancel = button("cancel", "", () => dialog.close(), "Cancel");
  const confirm = button("confirm", "danger", () => dialog.close("yes"), label);
  dialog.append(make("div", "buttons", cancel, settle(confirm)));
  dialog.ariaLabel = question;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** @param {Event} event */
function isOnButton(event) {
  return event.target instanceof Element && event.target.closest("button:not(.repeats)") !== null;
}

/** @param {MouseEvent} event */
function dropSecondClick(event) {
  if (event.detail < 2 || !isOnButton(event)) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {KeyboardEvent} event */
function dropHeldKey(event) {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

// By the second click of a double click, another button may be under the pointer.
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("keydown", dropHeldKey, { capture: true });
part("dismiss").onclick = hideError;
