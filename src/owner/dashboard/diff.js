// Drawing diffs.

/** @import {FileDiff} from "./types.js" */

import { make } from "./dom.js";
import { relativePaths } from "./words.js";

/** @type {Record<string, string>} */
const KINDS = { A: "Added", M: "Edited", D: "Deleted", R: "Moved" };
/** @type {Record<string, string>} */
const TONES = { "+": "added", "-": "removed", "@": "hunk", " ": "same" };
const LINE_COUNTS = / \(\+(\d+) -(\d+)\)(?=$| \(mode )/;

/** @param {string} text */
export function diffLines(text) {
  const block = make("pre", "diff");
  /** One element holds each run of like lines, which keeps a long diff quick. @type {string[]} */
  let run = [];
  const lines = text.replace(/\n$/, "").split("\n");
  for (const [index, line] of lines.entries()) {
    run.push(line);
    if (lines[index + 1]?.[0] === line[0]) continue;
    block.append(make("span", TONES[line[0]] ?? "", `${run.join("\n")}\n`));
    run = [];
  }
  return block;
}

/**
 * @param {FileDiff} file
 * @param {string | null | undefined} folder
 * @param {boolean} isOpen
 */
export function fileBlock({ heading, hunks, remark }, folder, isOpen) {
  const counts = LINE_COUNTS.exec(heading);
  const path = relativePaths(heading, folder).slice(2).replace(LINE_COUNTS, "");
  const summary = make("summary", "", make("span", "path", path));
  summary.title = heading;
  summary.append(make("span", "quiet", KINDS[heading[0]] ?? ""));
  if (counts)
    summary.append(make("span", "plus", `+${counts[1]}`), make("span", "minus", `−${counts[2]}`));

  const block = make("details", "file", summary);
  const fill = () => {
    if (block.childElementCount > 1) return;
    block.append(
      hunks ? diffLines(hunks) : make("p", "quiet", remark ?? "There is no text to compare."),
    );
  };
  block.ontoggle = fill;
  block.open = isOpen && Boolean(hunks || remark);
  if (block.open) fill();
  return block;
}
