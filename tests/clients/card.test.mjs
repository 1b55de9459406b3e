// The card of `project_changes`, in the MCP Apps extension's own host library.

import assert from "node:assert/strict";
import { test } from "node:test";
import { apps, connect, launchBrowser, showCard } from "./card-host.mjs";
import { Machine } from "./machine.mjs";

const TOOL = "project_changes";
const MARKUP = "<img src=x onerror=alert(1)>";

test("the card of project_changes", { timeout: 120_000 }, async (t) => {
  const machine = new Machine();
  const server = await connect(machine);
  const browser = await launchBrowser(machine);
  try {
    /** @type {(name: string, args: object) => Promise<any>} */
    const call = (name, args) => server.request("tools/call", { name, arguments: args });
    const { tools } = await server.request("tools/list", {});
    const uri = apps.getToolUiResourceUri(
      tools.find((/** @type {any} */ tool) => tool.name === TOOL),
    );
    const [resource] = (await server.request("resources/read", { uri })).contents;
    assert.equal(resource.mimeType, apps.RESOURCE_MIME_TYPE);
    const show = () =>
      showCard(browser, resource.text, (params) => server.request("tools/call", params));

    machine.write("project/cart.js", "old\n");
    await call("file_write", { path: "cart.js", content: `${MARKUP}\n` });
    await call("file_write", { path: "new (1).txt", content: "é界\n" });

    await t.test("shows the diff by file, as text, with no network", async () => {
      const { bridge, card, faults, height } = await show();
      await bridge.sendToolInput({ arguments: {} });
      await bridge.sendToolResult(await call(TOOL, {}));
      await card.getByText("2 files changed").waitFor();
      assert.deepEqual(await card.locator(".path").allTextContents(), ["cart.js", "new (1).txt"]);
      assert.deepEqual(await card.locator(".added").allTextContents(), [`+${MARKUP}\n`, "+é界\n"]);
      assert.match(await card.locator("html").getAttribute("style"), /dark/);
      assert((await height).height > 0);
      await bridge.teardownResource({});
      assert.deepEqual(faults, []);
    });

    await t.test(
      "fetches a result that the host did not send, and passes its notices on",
      async () => {
        const { bridge, card } = await show();
        const context = new Promise((resolve) => {
          bridge.onupdatemodelcontext = async (/** @type {object} */ params) => (
            resolve(params),
            {}
          );
        });
        await machine.run("longarm", ["say", "use staging"]);
        await card.getByRole("button", { name: "Load the diff" }).click();
        await card.getByText("2 files changed").waitFor();
        assert.match(JSON.stringify(await context), /Message from the owner: use staging/);
      },
    );

    await t.test("says that a long diff goes on, and loads the rest whole", async () => {
      const lines = Array.from({ length: 2000 }, (_, number) => `café ${number}\n`);
      await call("file_write", { path: "z.txt", content: lines.join("") });
      const { bridge, card } = await show();
      await bridge.sendToolInput({ arguments: {} });
      await bridge.sendToolResult(await call(TOOL, {}));
      await card.getByRole("button", { name: "Load more" }).click();
      await card.getByText("+café 1999").waitFor();
      const added = await card.locator("details").last().locator(".added").allTextContents();
      assert.deepEqual(
        added,
        lines.map((line) => `+${line}`),
      );
    });

    await t.test("shows a failure as one", async () => {
      const { bridge, card } = await show();
      await bridge.sendToolInput({ arguments: { since: "x" } });
      await bridge.sendToolResult(await call(TOOL, { since: "x" }));
      assert.match(await card.locator(".error").textContent(), /^INVALID_ARGUMENT/);
    });
  } finally {
    await browser.close();
    server.close();
    await machine.remove();
  }
});
