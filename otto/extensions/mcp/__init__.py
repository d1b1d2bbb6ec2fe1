"""MCP servers and their tools. Only `client` and `transports` import the SDK, which is slow to load."""

from otto.extensions.mcp.connection import ServerState
from otto.extensions.mcp.manager import McpManager

__all__ = ["McpManager", "ServerState"]
