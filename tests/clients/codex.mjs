// Codex, and a model for it in OpenAI's Responses API.

import { codeBlock } from "./manual.mjs";

const CALL_ID = "call_shell_run";

/**
 * @param {import("./machine.mjs").Machine} machine
 * @param {string} mockUrl
 */
export async function run(machine, mockUrl) {
  machine.write(".codex/config.toml", codeBlock("Codex", "toml"));
  // `codex exec` refuses a folder that is no repository.
  await machine.run("git", ["init", "--quiet"]);
  const provider = `model_providers.mock={name="mock",base_url="${mockUrl}/v1",wire_api="responses"}`;
  await machine.run("codex", ["exec", "-c", "model_provider=mock", "-c", provider, "Run the command."]);
}

/**
 * @param {string} command
 * @returns {import("./mock.mjs").Model}
 */
export function model(command) {
  // Codex offers MCP tools as functions inside its `exec` tool, which runs JavaScript.
  const script = `text(await tools.mcp__longarm__shell_run(${JSON.stringify({ command })}));`;
  return {
    route: "/v1/responses",
    results: [],
    /** @param {{ input: { call_id?: string, output?: unknown }[] }} request */
    answer(request) {
      const result = request.input.find((item) => item.call_id === CALL_ID && item.output);
      if (!result) {
        return reply({ type: "custom_tool_call", call_id: CALL_ID, name: "exec", input: script });
      }
      this.results.push(JSON.stringify(result.output));
      return reply({ type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] });
    },
  };
}

/** @param {object} item */
function reply(item) {
  const response = { id: "response" };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item },
    { type: "response.completed", response },
  ];
}
