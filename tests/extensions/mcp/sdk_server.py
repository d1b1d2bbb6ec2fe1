"""A well-behaved MCP server that is built on the official SDK. It uses stdio by default.

Given the file descriptor of a listening socket, it serves HTTP. A request's Authorization header must then
equal the variable WANTED.
"""

import asyncio
import base64
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp_types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("notes", log_level="CRITICAL", instructions="Notes are kept by title.")
READ_ONLY = ToolAnnotations(read_only_hint=True)


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


@server.tool(annotations=READ_ONLY)
def count(tree: Tree) -> int:
    """Count the nodes of a tree."""
    return 1 + sum(map(count, tree.children))


@server.tool()
def save(path: str, text: str) -> str:
    Path(path).write_text(text)
    return f"saved {path}"


@server.tool(annotations=READ_ONLY)
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(annotations=READ_ONLY)
def picture() -> Image:
    return Image(data=base64.b64decode("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="), format="gif")


@server.tool(annotations=READ_ONLY)
async def wait(ctx: Context) -> str:
    Path("waiting").touch()
    try:
        await asyncio.Event().wait()
    finally:
        Path("cancelled").touch()


@server.tool(annotations=READ_ONLY)
def crash() -> str:
    os._exit(1)


def serve_http():
    app = server.streamable_http_app()

    async def require_authorization(scope, receive, send):
        if (
            scope["type"] == "http"
            and (b"authorization", os.environ["WANTED"].encode()) not in scope["headers"]
        ):
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(require_authorization, log_level="critical", timeout_keep_alive=600)).run(
        [listener]
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve_http()
    else:
        server.run()
