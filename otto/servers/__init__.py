"""The servers through which other programs use Otto: `acp` for editors, `websocket` for `otto serve`."""
