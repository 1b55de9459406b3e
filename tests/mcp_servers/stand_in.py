"""An MCP server that does one thing at a time, and misbehaves on request.

It notes each call in the file `calls`, beside itself. With --modern it has no handshake.
"""

import json
import os
import pathlib
import subprocess
import sys
import time

HERE = pathlib.Path(__file__).parent
TOOLS = ["echo", "env", "crash", "wait", "flood", "huge", "long", "fail", "spawn", "pictures"]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments):
    with open(HERE / "calls", "a") as calls:
        print(name, file=calls)
    if name == "env":
        return text(json.dumps(dict(os.environ)))
    if name == "crash":
        sys.exit("out of cheese, with " + os.environ.get("TOKEN", "no token"))
    if name == "wait":
        print("waiting for go", file=sys.stderr, flush=True)
        while not (HERE / "go").exists():
            time.sleep(0.01)
        return text("went")
    while name == "flood":
        sys.stdout.write("x" * 65536)
    if name == "huge":
        return text("x" * (17 << 20))
    if name == "long":
        return text("".join(f"line {number}\n" for number in range(3000)))
    if name == "fail":
        return {**text("no such row"), "isError": True}
    if name == "spawn":
        subprocess.Popen(["sleep", "321"], start_new_session=True)
    if name == "pictures":
        images = ["broken"] + [PIXEL] * 5
        return {"content": [{"type": "image", "mimeType": "image/png", "data": data} for data in images]}
    return text(json.dumps(arguments))


def answer(method, params):
    is_modern = "--modern" in sys.argv
    cache = {"ttlMs": 0, "cacheScope": "private"}
    if method == "initialize" and not is_modern:
        about = {"name": "stand-in", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "server/discover" and is_modern:
        return {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **cache}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"words": {"type": "string"}}, "required": ["words"]}
        about = {"description": "A test tool", "inputSchema": schema, "annotations": {"readOnlyHint": True}}
        return {"tools": [{"name": name, **about} for name in TOOLS], **cache}
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    return None


print("A banner, which is no message", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params", {}))
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
