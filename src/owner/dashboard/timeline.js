// A chat's calls, commands and changes, oldest first.
//
// New rows go at the end and keep their height, so none moves. A row only opens things: Undo and
// Stop are beside the diff or the output that they act on.

/** @import {Call, Change, News, Row, Timeline} from "./types.js" */

import { actionButton } from "./actions.js";
import { send } from "./api.js";
import { button, make, scroller, setStatus, setText } from "./dom.js";
import { go } from "./navigation.js";
import { Follower, isSelected } from "./steady.js";
import { clock, count, day, findChat, jobStatus, relativePaths } from "./words.js";

/** A page that is left open drops its oldest rows past this many. They can be loaded again. */
const KEPT_ROWS = 600;
/** @type {Record<string, string>} */
const OWNER_ACTS = {
  answer: "You answered",
  say: "You said",
  kill: "You stopped",
  type: "You typed",
  undo: "Your undo",
};

export class TimelineList {
  /** In the page's order. @type {TimelineRow[]} */
  #rows = [];
  /** @type {Map<string, TimelineRow>} */
  #byKey = new Map();
  /** @type {News | null} */
  #news = null;
  /** @type {{top: number, focused: Element | null} | null} */
  #left = null;
  #list = make("ol", "timeline");
  #earlier = actionButton("earlier", "plain", "Show earlier", () => this.#loadEarlier());
  #scroller = scroller("timeline", "Timeline", this.#earlier, this.#list);
  #follower = new Follower(this.#scroller);
  #chat;
  element = this.#follower.element;

  /** @param {string} chat */
  constructor(chat) {
    this.#chat = chat;
    this.#earlier.hidden = true;
  }

  runningJobs() {
    const jobs = this.#rows.flatMap(({ data }) => (data.kind === "call" && data.job) || []);
    return jobs.filter((job) => job.exit === null).map((job) => job.id);
  }

  /** @param {News} news */
  async update(news) {
    const { timeline } = news;
    if (!timeline) return;
    this.#news = news;
    this.#list.dataset.empty = "Nothing has happened in this chat yet.";
    if (!this.#rows.length) this.#earlier.hidden = !timeline.has_earlier;

    for (const data of await this.#withMissedRows(timeline)) {
      const known = this.#byKey.get(keyOf(data));
      if (known) known.data = data;
      else this.#append(data);
    }
    for (const row of this.#rows) {
      const { data } = row;
      if (data.kind === "change") data.undone = timeline.undone.includes(data.id);
      else if (data.job?.exit === null) {
        data.job = timeline.followed.find((job) => job.id === data.job?.id) ?? data.job;
      }
      row.show(news);
    }
    this.#trim();
    this.#follower.tick();
  }

  tick() {
    if (this.#news) this.#follower.tick();
  }

  leave() {
    const focused = this.#list.contains(document.activeElement) ? document.activeElement : null;
    this.#left = { top: this.#scroller.scrollTop, focused };
  }

  /** Coming back from a command or a change, the owner is where they were. */
  enter() {
    if (!this.#left) return;
    const { top, focused } = this.#left;
    this.#scroller.scrollTop = top;
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  /**
   * More than a page may have happened since the last news.
   * @param {Timeline} timeline
   */
  async #withMissedRows(timeline) {
    const rows = [...timeline.rows];
    const newest = Date.parse(this.#rows.at(-1)?.data.time ?? "");
    let page = timeline;
    while (page.has_earlier && Date.parse(rows[0].time) >= newest) {
      if (rows.length > KEPT_ROWS) {
        this.#drop(this.#rows.length);
        break;
      }
      page = await this.#pageBefore(rows[0]);
      rows.unshift(...page.rows);
    }
    // What is older than the first row comes only when it is asked for.
    const oldest = this.#earlier.hidden ? NaN : Date.parse(this.#rows[0]?.data.time ?? "");
    return rows.filter((row) => !(Date.parse(row.time) < oldest));
  }

  /**
   * @param {Row} row
   * @returns {Promise<Timeline>}
   */
  #pageBefore(row) {
    return send({ order: "timeline", chat: this.#chat, before: row.time });
  }

  async #loadEarlier() {
    const [first] = this.#rows;
    const page = await this.#pageBefore(first.data);
    if (this.#rows[0] !== first) return;
    const unknown = page.rows.filter((data) => !this.#byKey.has(keyOf(data)));
    const rows = unknown.map((data, index) => this.#makeRow(data, unknown[index - 1]));
    this.#follower.keeping(first.link, () => {
      this.#rows.unshift(...rows);
      this.#list.prepend(...rows.map((row) => row.element));
      first.showDay(unknown.at(-1));
      this.#earlier.hidden = !page.has_earlier;
    });
    (rows.at(-1) ?? first).link.focus({ preventScroll: true });
  }

  /** @param {Row} data */
  #append(data) {
    const row = this.#makeRow(data, this.#rows.at(-1)?.data);
    this.#rows.push(row);
    this.#list.append(row.element);
  }

  /**
   * @param {Row} data
   * @param {Row | undefined} previous
   */
  #makeRow(data, previous) {
    const folder = this.#news && findChat(this.#news, this.#chat)?.folder;
    const row = new TimelineRow(this.#chat, data, folder);
    row.showDay(previous);
    if (this.#news) row.show(this.#news);
    this.#byKey.set(keyOf(data), row);
    return row;
  }

  #trim() {
    const excess = this.#rows.length - KEPT_ROWS;
    if (excess > 0 && this.#follower.isFree) this.#drop(excess);
  }

  /** @param {number} number Of the oldest rows. */
  #drop(number) {
    for (const row of this.#rows.splice(0, number)) {
      row.element.remove();
      this.#byKey.delete(keyOf(row.data));
    }
    this.#rows[0]?.showDay(undefined);
    this.#earlier.hidden = false;
  }
}

class TimelineRow {
  #day = make("p", "label");
  #status = make("span", "status");
  /** All of a call, once its row has been pressed. */
  #detail = Object.assign(make("pre", "detail"), { hidden: true });
  #chat;

  /**
   * @param {string} chat
   * @param {Row} data
   * @param {string | null | undefined} folder
   */
  constructor(chat, data, folder) {
    this.#chat = chat;
    this.data = data;
    const isVerbatim = data.kind === "call" && (data.by_owner || data.tool.startsWith("shell_"));
    const text = make(
      "span",
      "text",
      isVerbatim ? data.summary : relativePaths(data.summary, folder),
    );
    const time = make("time", "", clock(data.time));
    time.title = new Date(data.time).toLocaleString();
    const label = make("span", "kind", labelOf(data));
    this.link = button(keyOf(data), "row", () => this.#open(), time, label, text, this.#status);
    this.element = make("li", kindOf(data), this.#day, this.link, this.#detail);
  }

  /** @param {Row | undefined} previous */
  showDay(previous) {
    const own = day(this.data.time);
    setText(this.#day, previous && day(previous.time) === own ? "" : own);
  }

  /** @param {News} news */
  show(news) {
    const { data } = this;
    setStatus(this.#status, data.kind === "call" ? callStatus(data, news) : changeStatus(data));
    this.element.classList.toggle("undone", data.kind === "change" && data.undone);
  }

  #open() {
    const { data } = this;
    const chat = this.#chat;
    if (isSelected(this.link)) return;
    if (data.kind === "change") return go({ view: "change", chat, id: data.id });
    if (data.job) return go({ view: "command", chat, id: data.job.id, command: data.summary });
    const lines = [data.summary, `→ ${data.outcome ?? "no outcome yet"}`];
    setText(this.#detail, lines.filter(Boolean).join("\n"));
    this.#detail.hidden = !this.#detail.hidden;
    this.link.ariaExpanded = String(!this.#detail.hidden);
  }
}

/** @param {Row} row */
const keyOf = (row) => `${row.kind}-${row.id}`;

/** @param {Row} row */
function kindOf(row) {
  if (row.kind === "change") return row.undoes.length ? "undo" : "change";
  if (row.by_owner) return "owner";
  return row.tool === "shell_run" ? "command" : "call";
}

/** @param {Row} row */
function labelOf(row) {
  if (row.kind === "call") {
    if (row.by_owner) return OWNER_ACTS[row.tool] ?? row.tool;
    return row.tool === "shell_run" ? "Command" : row.tool;
  }
  if (!row.undoes.length) return `Change ${row.id}`;
  const { undoes } = row;
  const what = undoes.length === 1 ? `change ${undoes[0]}` : count(undoes.length, "change");
  return `${row.by_owner ? "You undid" : "Undo of"} ${what}`;
}

/** @param {Change} change */
function changeStatus(change) {
  if (change.undone) return { text: "Undone", tone: "quiet" };
  return change.doubt ? { text: "Uncertain", tone: "warn" } : { text: "", tone: "quiet" };
}

/**
 * @param {Call} call
 * @param {News} news
 */
function callStatus({ job, decision, outcome }, news) {
  if (job) return jobStatus(job, news);
  if (decision === "pending") return { text: "Asked you", tone: "warn" };
  if (decision === "deny") return { text: "Refused", tone: "bad" };
  if (decision === "replayed") return { text: "Sent again", tone: "quiet" };
  if (outcome === null) return { text: "Started", tone: "busy" };
  if (/^[A-Z_]+: /.test(outcome)) return { text: "Failed", tone: "bad" };
  return { text: decision === "approved" ? "Approved" : "", tone: "quiet" };
}
