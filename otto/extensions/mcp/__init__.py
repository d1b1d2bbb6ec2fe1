"""MCP servers and their tools. Only `client` and `transports` import the SDK, which is slow to load."""
