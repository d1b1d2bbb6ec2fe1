"""`otto serve`: Otto's runtime behind a WebSocket. docs/reference/server.md describes the protocol.

A request passes through these files in order: `server` (listening), `auth` (the handshake), `connection`
(one client's socket), `methods` (what the request asks for), `session_manager` and `served_session`.
"""
