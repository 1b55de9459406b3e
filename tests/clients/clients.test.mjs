// Each real client, set up as the manual says, runs a command through `longarm stdio`.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as claudeCode from "./claude-code.mjs";
import * as codex from "./codex.mjs";
import { Machine } from "./machine.mjs";
import { serve } from "./mock.mjs";

// The command draws the word itself, so no echo of the request can hold it. The sandbox must stop the second write.
const COMMAND = "cat /proc/sys/kernel/random/uuid | tee word.txt; touch ~/outside.txt";

for (const [name, client] of Object.entries({ Codex: codex, "Claude Code": claudeCode })) {
  test(`${name} runs a command in the project, inside the sandbox`, async () => {
    const model = client.model(COMMAND);
    const machine = new Machine();
    const mock = await serve(model);
    try {
      await client.run(machine, mock.url);
      checkEffects(machine, model.results);
      await checkServer(machine);
    } catch (error) {
      console.error(`${machine.transcript}\nThe model got: ${model.results.join("\n") || "no result"}`);
      throw error;
    } finally {
      mock.close();
      await machine.remove();
    }
  });
}

/**
 * @param {Machine} machine
 * @param {string[]} results
 */
function checkEffects(machine, results) {
  const file = path.join(machine.project, "word.txt");
  assert(existsSync(file), "the command wrote no file in the project");
  const word = readFileSync(file, "utf8").trim();
  assert.match(word, /^[0-9a-f-]{36}$/);
  assert(results.join().includes(word), "the command's output did not reach the model");
  assert(!existsSync(path.join(machine.home, "outside.txt")), "the command wrote outside the project");
}

/** @param {Machine} machine */
async function checkServer(machine) {
  const audit = await machine.run("longarm", ["audit", "--json"]);
  const lines = audit.split("\n").filter(Boolean);
  const calls = lines.map((line) => JSON.parse(line));
  assert.deepEqual(
    calls.map(({ tool, summary, decision }) => ({ tool, summary, decision })),
    [{ tool: "shell_run", summary: COMMAND, decision: "allow" }],
  );
  // This fails unless the server has outlived the client.
  const status = await machine.run("longarm", ["status"]);
  assert.match(status, /Policy +balanced/);
  assert.match(status, /Sandbox +bubblewrap/);
  await machine.run("longarm", ["stop"]);
}
