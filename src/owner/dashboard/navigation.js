// Where in the page the owner is. Only they change that.
//
// The place is kept in the history's state, so Back and a reload work, and the address stays free
// for links.

/** @import {Pane, Route} from "./types.js" */

import { button } from "./dom.js";

/** @typedef {{route: Route, pane: Pane}} Place */

/** @type {Place} */
export let place = history.state?.route
  ? history.state
  : { route: { view: "welcome" }, pane: "view" };
/** @type {(isByOwner: boolean) => void} */
let listener = () => {};

/** @param {typeof listener} onMove */
export function listen(onMove) {
  listener = onMove;
}

/**
 * @param {Route} route
 * @param {Pane} [pane]
 */
export function go(route, pane = "view") {
  const next = { route, pane };
  if (JSON.stringify(next) !== JSON.stringify(place)) history.pushState(next, "");
  place = next;
  listener(true);
}

/**
 * Chooses where the page opens.
 * @param {Route} route
 * @param {Pane} pane
 */
export function start(route, pane) {
  place = { route, pane };
  history.replaceState(place, "");
  listener(false);
}

/**
 * The way from a command or a change to its chat. It goes without a name until that is set.
 * @param {string} chat
 */
export const backButton = (chat) => button("back", "back", () => go({ view: "chat", chat }));

addEventListener("popstate", (event) => {
  if (!event.state?.route) return;
  place = event.state;
  listener(true);
});
