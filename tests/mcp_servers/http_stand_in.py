"""A Streamable HTTP server that forgets its sessions on request, and refuses them as real ones do."""
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

LOST = "Bad Request: No valid session ID provided"
sessions, calls = [], []


class Handler(BaseHTTPRequestHandler):
    def send(self, status, body, kind="application/json", session=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(body.encode())

    def refuse(self, status, words, **fields):
        error = {"code": -32000, "message": words}
        self.send(status, json.dumps({"jsonrpc": "2.0", "error": error, **fields}))

    def do_GET(self):
        self.send(405, "")

    do_DELETE = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in request:
            return self.send(202, "")
        session, result = None, {}
        if request["method"] == "initialize":
            session = f"after-{len(calls)}"
            sessions.append(session)
            result = {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "stand-in", "version": "1"},
            }
        elif self.headers["Mcp-Session-Id"] not in sessions:
            if calls[-1] == "text":
                return self.send(400, LOST, "text/plain")
            fields = {"id": request["id"]} if calls[-1] == "id" else {}
            return self.refuse(400, LOST, **fields)
        elif request["method"] == "tools/list":
            names = ["bare", "text", "id", "quota", "own", "calls"]
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
        elif request["method"] == "tools/call":
            name = request["params"]["name"]
            calls.append(name)
            if name == "quota":
                return self.refuse(400, "over the quota")
            if name == "own":
                return self.refuse(200, "the database's session ended", id=request["id"])
            sessions.clear()
            result = {"content": [{"type": "text", "text": " ".join(calls)}]}
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        self.send(200, json.dumps(answer), session=session)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
