"""Everything about opening network connections.

`http_client` is the client for models and MCP servers. `address_guard` decides what a web page may reach.
Both ask `proxy` whether to go through the user's proxy.
"""
