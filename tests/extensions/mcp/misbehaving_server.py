"""An MCP server that starts at once, and misbehaves on request. Its argument is a JSON object of options:

tools            the tools to offer, in place of the usual six
extra_tools      how many more tools to offer
pid_file         where to write its process id
exit_message     exit at once with this message, in which {NAME} is an environment variable
wait_for_file    answer nothing until this file exists
flood            write this text without end
junk             write this text before the first answer
modern           speak the protocol version that has no `initialize`
refuse_to_exit   ignore SIGTERM and the end of its input
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

options = json.loads(sys.argv[1])
READ_ONLY = {"annotations": {"readOnlyHint": True}, "inputSchema": {"type": "object"}}
tools = options.get("tools") or [
    {"name": name, **READ_ONLY} for name in ("echo", "die", "hang", "grow", "give", "roots")
]
tools += [
    {"name": f"tool{n}", "description": f"Handles topic{n}.", **READ_ONLY}
    for n in range(options.get("extra_tools", 0))
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    """Run a tool. Returns its result, or None to leave the request unanswered."""
    if name == "die":
        sys.exit("out of cheese")
    if name == "hang":
        return None
    if name == "give":
        return arguments
    if name == "grow":
        tools[0] = {"name": "sprout", **READ_ONLY}
        send(method="notifications/tools/list_changed")
    if name == "roots":
        send(id="r", method="roots/list")
        arguments = json.loads(sys.stdin.readline())["result"]
    return {"content": [{"type": "text", "text": f"{name} {json.dumps(arguments)}"}]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "odd", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        end = int(params.get("cursor", 0)) + 4
        return {"tools": tools[end - 4 : end]} | ({"nextCursor": str(end)} if end < len(tools) else {})
    return call(params["name"], params.get("arguments")) if method == "tools/call" else None


if "pid_file" in options:
    Path(f"{options['pid_file']}.part").write_text(str(os.getpid()))
    Path(f"{options['pid_file']}.part").replace(options["pid_file"])
if options.get("refuse_to_exit"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "exit_message" in options:
    sys.exit(options["exit_message"].format(**os.environ))
while "wait_for_file" in options and not Path(options["wait_for_file"]).exists():
    time.sleep(0.01)
while "flood" in options:
    sys.stdout.write(options["flood"] * 10_000)
sys.stdout.write(options.get("junk", ""))
print("chatter on stderr", file=sys.stderr)
modern_fields = (
    {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if options.get("modern") else {}
)
for request in map(json.loads, sys.stdin):
    if modern_fields and request["method"] == "initialize":
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    elif (result := answer(request["method"], request.get("params", {}))) is not None:
        send(id=request["id"], result=result | modern_fields)
while options.get("refuse_to_exit"):
    time.sleep(1)
