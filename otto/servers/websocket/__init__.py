"""`otto serve`: the runtime behind a WebSocket. docs/reference/server.md describes the protocol."""
