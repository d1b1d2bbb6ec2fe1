"""Reading MCP servers from config.toml and .mcp.json."""

import json

import pytest

from otto.config.mcp_servers import load_user_servers, load_workspace_servers
from otto.core.mcp_servers import McpServerConfig

LOCAL = McpServerConfig("s", "npx", ("-y", "x"), {"DEBUG": "true"})
REMOTE = McpServerConfig("s", url="https://example.com/mcp", headers={"Authorization": "Bearer ${T}"})


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"command": "npx", "args": ["-y", "x"], "env": {"DEBUG": True}, "timeout": None}, LOCAL),
        (
            {
                "type": "local",
                "command": ["npx", "-y", "x"],
                "environment": {"DEBUG": "true"},
                "timeout": "120",
            },
            LOCAL,
        ),
        ({"type": "streamableHttp", "serverUrl": REMOTE.url, "http_headers": REMOTE.headers}, REMOTE),
        ({"url": REMOTE.url, "bearer_token_env_var": "T"}, REMOTE),
    ],
)
def test_a_server_may_be_written_as_other_programs_write_it(tmp_path, table, expected):
    text = json.dumps({"mcpServers": {"s": table}}, indent=2)
    (tmp_path / ".mcp.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_workspace_servers(tmp_path).servers == (expected,)


def test_a_mistake_in_one_server_does_not_affect_the_others(tmp_path):
    file = tmp_path / "config.toml"
    file.write_text('[mcp.a]\ncommand = "a"\nargs = "-y"\n[mcp.b]\ncommand = "b"')
    servers = load_user_servers(file)
    assert servers.servers == (McpServerConfig("b", "b"),) and "`args` must be a list" in servers.warnings[0]
