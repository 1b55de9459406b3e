// The settings under test come from the manual, so that it cannot go wrong unnoticed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const PAGE = "wiki/local-clients.md";

/**
 * The one code block in a language under a heading.
 * @param {string} heading
 * @param {string} language
 */
export function codeBlock(heading, language) {
  const page = readFileSync(new URL(`../../${PAGE}`, import.meta.url), "utf8");
  const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`)) ?? "";
  const blocks = [...section.matchAll(/^```(\w*)\n(.*?)^```$/gms)];
  const matching = blocks.filter((block) => block[1] === language);
  assert.equal(matching.length, 1, `${PAGE} must have one ${language} block under "${heading}"`);
  return matching[0][2];
}
