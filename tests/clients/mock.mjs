// A model's API on loopback, which answers each request with a stream of events.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** @typedef {{ type: string, [field: string]: unknown }} Event */

/**
 * A scripted model, in one vendor's API.
 * @typedef {object} Model
 * @property {string} route
 * @property {(request: any) => Event[]} answer
 * @property {string[]} results What the client has sent back for the call of `shell_run`.
 */

/** @param {Model} model */
export async function serve(model) {
  const server = createServer(async (request, response) => {
    const route = request.url?.split("?")[0];
    if (request.method !== "POST" || route !== model.route) {
      response.writeHead(404).end();
      return;
    }
    try {
      const events = model.answer(await json(request));
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
    } catch (error) {
      // A client prints a 400 and gives up, where it would retry a 500.
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: `The mock cannot answer. ${error}` } }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
