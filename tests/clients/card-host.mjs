// A host of MCP Apps: the extension's own AppBridge, a sandboxed frame in Chromium, and Longarm.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { createInterface } from "node:readline";

/** @import {Machine} from "./machine.mjs" */

// The packages are in the folder of scripts/clients, and not beside this file.
const load = createRequire(path.join(process.env.CLIENTS_BIN ?? "", "index.js"));
const { chromium } = load("playwright-core");
export const apps = await import(load.resolve("@modelcontextprotocol/ext-apps/app-bridge"));

/** What the specification has a host allow a card that declares nothing. */
const CONTENT_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";
const HOST_PAGE = `<meta http-equiv="Content-Security-Policy" content="${CONTENT_POLICY}">
  <iframe sandbox="allow-scripts" width="390" height="600"></iframe>
  <script>onmessage = (event) => fromCard(event.data)</script>`;
const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @param {Machine} machine */
export async function connect(machine) {
  const bridge = spawn("longarm", ["stdio"], { cwd: machine.project, env: machine.environment });
  const lines = createInterface(bridge.stdout)[Symbol.asyncIterator]();
  let id = 0;
  /** @type {(method: string, params: object) => Promise<any>} */
  const request = async (method, params) => {
    bridge.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`);
    const reply = JSON.parse((await lines.next()).value);
    assert(reply.result, JSON.stringify(reply));
    return reply.result;
  };
  const clientInfo = { name: "host", version: "1" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  return { request, close: () => bridge.stdin.end() };
}

/** @param {Machine} machine */
export function launchBrowser(machine) {
  const executablePath = machine.environment.PATH.split(":")
    .map((folder) => path.join(folder, "chromium"))
    .find(existsSync);
  return chromium.launch({ executablePath, args: CHROMIUM_FLAGS, env: machine.environment });
}

/**
 * Shows a card, and returns once it has said that it is ready.
 * @param {any} browser
 * @param {string} html
 * @param {(params: object) => Promise<any>} callTool
 */
export async function showCard(browser, html, callTool) {
  const page = await browser.newPage();
  /** Errors, refused messages, and anything that the card tried to load. @type {string[]} */
  const faults = [];
  page.on("pageerror", (/** @type {Error} */ error) => faults.push(error.message));
  page.on("console", (/** @type {any} */ message) => faults.push(message.text()));
  page.on("request", (/** @type {any} */ request) => faults.push(request.url()));

  const capabilities = { serverTools: {}, updateModelContext: { text: {} } };
  const options = { hostContext: { theme: "dark" } };
  const bridge = new apps.AppBridge(null, { name: "host", version: "1" }, capabilities, options);
  bridge.oncalltool = callTool;
  bridge.onerror = (/** @type {Error} */ error) => faults.push(error.message);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  const height = new Promise((resolve) => (bridge.onsizechange = resolve));

  const transport = {
    onmessage: (/** @type {unknown} */ _message) => {},
    start: async () => {},
    close: async () => {},
    send: (/** @type {unknown} */ message) =>
      page.evaluate(`frames[0].postMessage(${JSON.stringify(message)}, "*")`),
  };
  await bridge.connect(transport);
  await page.exposeFunction("fromCard", (/** @type {unknown} */ message) =>
    transport.onmessage(message),
  );
  await page.setContent(HOST_PAGE);
  await page.evaluate(`document.querySelector("iframe").srcdoc = ${JSON.stringify(html)}`);
  await initialized;
  return { bridge, card: page.frameLocator("iframe"), faults, height, page };
}
