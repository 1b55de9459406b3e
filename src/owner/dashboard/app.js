// The dashboard: its header and places, and handing each piece of news to what is in sight.

/** @import {News, Route, View} from "./types.js" */

import { give, hideError, once, SETTLE_MS } from "./actions.js";
import { isRemote } from "./api.js";
import { changeView, netView } from "./changes.js";
import { chatView } from "./chat.js";
import { ChatList } from "./chat-list.js";
import { commandView } from "./command.js";
import { part, setStatus, setText } from "./dom.js";
import { go, listen, place, start } from "./navigation.js";
import { refresh, watch } from "./news.js";
import { faultsOf, grantsView, runningView, serverView, welcomeView } from "./places.js";
import { RequestList } from "./requests.js";
import { clock, count } from "./words.js";

const RESTART_ADVICE = " After a restart, `longarm dashboard` gives a new link.";
const TICK_MS = 400;
const REQUEST_LINK = /^#request-(\d+)$/;

const chats = new ChatList();
const requests = new RequestList();
/** A chat's view is kept, with its scrolling and what was typed. @type {Map<string, View>} */
const chatViews = new Map();
/** @type {{key: string, view: View} | null} */
let shown = null;
/** @type {News | null} */
let latest = null;
let lastHeard = 0;

/** @param {Route} route */
function viewFor(route) {
  switch (route.view) {
    case "chat": {
      const view = chatViews.get(route.chat) ?? chatView(route.chat);
      chatViews.set(route.chat, view);
      return view;
    }
    case "net":
      return netView(route.chat);
    case "change":
      return changeView(route.chat, route.id);
    case "command":
      return commandView(route.chat, route.id, route.command);
    case "running":
      return runningView();
    case "grants":
      return grantsView();
    case "server":
      return serverView();
    case "welcome":
      return welcomeView();
  }
}

/** @param {boolean} isByOwner */
function showPlace(isByOwner) {
  const { route, pane } = place;
  // It was about the last place, and on a phone would cover this one's first row.
  if (isByOwner) hideError();
  document.body.dataset.pane = pane;
  const section = "chat" in route || route.view === "welcome" ? "chats" : route.view;
  for (const link of part("places").children) {
    link.ariaCurrent = link.id === `nav-${pane === "view" ? section : pane}` ? "page" : null;
  }
  chats.mark("chat" in route ? route.chat : null);

  const key = JSON.stringify(route);
  const isNew = key !== shown?.key;
  if (isNew) {
    shown?.view.leave?.();
    shown = { key, view: viewFor(route) };
    part("view-pane").replaceChildren(shown.view.element);
    // The last timeline or log was another view's.
    if (latest) shown.view.update({ ...latest, timeline: null, log: null });
    if (shown.view.wants) refresh();
  }
  if (isByOwner) part(pane === "view" ? "title" : `${pane}-title`).focus({ preventScroll: true });
  if (isNew) shown?.view.enter?.();
}

/** @param {News} news */
function stateOf(news) {
  const waiting = news.requests.length;
  if (news.status.paused) return { text: "Paused: calls are refused", tone: "warn" };
  if (waiting) return { text: `${count(waiting, "request")} for you`, tone: "warn" };
  if (faultsOf(news).length) return { text: "Something is wrong: see Server", tone: "bad" };
  if (news.prompts.length) return { text: "A command waits for input", tone: "warn" };
  return { text: "Taking calls", tone: "good" };
}

/** @param {News} news */
function showHeader(news) {
  setStatus(part("state"), stateOf(news));
  setText(part("pause"), news.status.paused ? "Resume" : "Pause");
  part("pause").toggleAttribute("disabled", false);
  for (const [id, number] of Object.entries({
    "request-count": news.requests.length,
    "running-count": news.running.length,
    "grant-count": news.grants.length,
    "fault-count": faultsOf(news).length,
  })) {
    setText(part(id), number ? String(number) : "");
  }
  document.title = news.requests.length ? `(${news.requests.length}) Longarm` : "Longarm";
}

/** @param {News} news */
async function showNews(news) {
  const isFirst = latest === null;
  latest = news;
  lastHeard = Date.now();
  document.body.dataset.health = "up";
  part("trouble").hidden = true;
  showHeader(news);
  chats.show(news);
  requests.show(news);
  await shown?.view.update(news);

  if (place.route.view === "welcome") {
    const chat = (news.requests[0]?.chat ?? news.chats[0]?.id) || null;
    const pane = isFirst && news.requests.length ? "requests" : place.pane;
    if (chat) start({ view: "chat", chat }, pane);
  }
  if (isFirst) followLink();
}

/** @param {Error & {kind?: string}} error */
function showTrouble(error) {
  const state = error.kind === "signed-out" ? "Signed out" : "Not answering";
  const age = latest ? ` This page shows how things stood at ${clock(lastHeard)}.` : "";
  document.body.dataset.health = "down";
  document.title = `${state}: Longarm`;
  setStatus(part("state"), { text: state, tone: "bad" });
  const advice = isRemote || error.kind === "signed-out" ? "" : RESTART_ADVICE;
  setText(part("trouble"), error.message + age + advice);
  part("trouble").hidden = false;
}

function followLink() {
  const id = REQUEST_LINK.exec(location.hash)?.[1];
  if (!id || !latest) return;
  history.replaceState(null, "", location.pathname);
  start(place.route, "requests");
  requests.reveal(Number(id));
}

async function togglePause() {
  await give({ order: "pause", paused: !latest?.status.paused });
  // By now the button does the opposite.
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
}

part("pause").onclick = () => once([part("pause")], togglePause);
part("nav-chats").onclick = () => go(place.route, "chats");
part("nav-requests").onclick = () => go(place.route, "requests");
for (const view of /** @type {const} */ (["running", "grants", "server"])) {
  part(`nav-${view}`).onclick = () => go({ view });
}
addEventListener("hashchange", () => {
  // The link may name a request that is not here yet, so it is followed with the next news.
  latest = null;
  refresh();
});
setInterval(() => {
  if (document.hidden) return;
  chats.tick();
  requests.tick();
  shown?.view.tick?.();
}, TICK_MS);

listen(showPlace);
showPlace(false);
watch(() => ({ chats: chats.wanted, ...shown?.view.wants?.() }), showNews, showTrouble);
