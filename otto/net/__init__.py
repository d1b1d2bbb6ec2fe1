"""Everything about opening network connections.

`http_client` is the client for models and MCP servers. `address_guard` decides what a web page may reach.
Both follow the one rule in `proxy`.
"""
