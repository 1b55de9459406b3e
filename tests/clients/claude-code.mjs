// Claude Code, and a model for it in Anthropic's Messages API.

import { randomUUID } from "node:crypto";
import { codeBlock } from "./manual.mjs";

const TOOL = "mcp__longarm__shell_run";
const SEARCH_ID = "toolu_search";
const CALL_ID = "toolu_shell_run";

/** @typedef {{ tool_use_id?: string, content?: unknown }} Block */

/**
 * @param {import("./machine.mjs").Machine} machine
 * @param {string} mockUrl
 */
export async function run(machine, mockUrl) {
  await machine.run("sh", ["-ec", codeBlock("Claude Code", "sh")]);
  machine.write(".claude/settings.json", codeBlock("Claude Code", "json"));
  await machine.run("claude", ["-p", "Run the command."], {
    ANTHROPIC_BASE_URL: mockUrl,
    ANTHROPIC_API_KEY: "mock",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  });
}

/**
 * @param {string} command
 * @returns {import("./mock.mjs").Model}
 */
export function model(command) {
  return {
    route: "/v1/messages",
    results: [],
    /** @param {{ tools?: { name: string }[], messages: { content: string | Block[] }[] }} request */
    answer(request) {
      const blocks = request.messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
      const result = blocks.find((block) => block.tool_use_id === CALL_ID);
      if (result) {
        this.results.push(JSON.stringify(result.content));
        return say("Done.");
      }
      if (request.tools?.some((tool) => tool.name === TOOL)) {
        return call(CALL_ID, TOOL, { command });
      }
      if (blocks.some((block) => block.tool_use_id === SEARCH_ID)) {
        throw new Error(`Claude Code does not offer ${TOOL}`);
      }
      // Claude Code holds MCP tools back until the model asks for them.
      return call(SEARCH_ID, "ToolSearch", { query: `select:${TOOL}` });
    },
  };
}

/** @param {string} text */
function say(text) {
  return reply({ type: "text", text: "" }, { type: "text_delta", text }, "end_turn");
}

/**
 * @param {string} id
 * @param {string} name
 * @param {object} input
 */
function call(id, name, input) {
  const delta = { type: "input_json_delta", partial_json: JSON.stringify(input) };
  return reply({ type: "tool_use", id, name, input: {} }, delta, "tool_use");
}

/**
 * @param {object} block
 * @param {object} delta
 * @param {string} stopReason
 */
function reply(block, delta, stopReason) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model: "mock", content: [], usage };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: stopReason }, usage },
    { type: "message_stop" },
  ];
}
