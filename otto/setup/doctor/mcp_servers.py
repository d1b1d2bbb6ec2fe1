"""`otto doctor`'s check of the user's own MCP servers. A workspace's servers are never started here."""

from otto.config.config import Config
from otto.config.home import Home
from otto.config.mcp_servers import load_user_servers
from otto.core.errors import ConfigError
from otto.core.text import plural
from otto.extensions.mcp.connection import START_SECONDS
from otto.extensions.mcp.manager import McpManager
from otto.setup.doctor.finding import DoctorCheck, Finding

_AREA = "MCP servers"


async def check_mcp_servers(home: Home, config: Config) -> list[Finding]:
    """Start each server and list its tools. A server that fails is a warning, as Otto works without it."""
    fix = f"Correct this server's settings in {home.config_file}, or set `enabled = false` there."
    try:
        user_servers = load_user_servers(home.config_file)
    except ConfigError as error:
        return [DoctorCheck(_AREA, "all").fail(str(error), "Fix this, and run `otto doctor` again.")]
    manager = McpManager(None, home.logs, lambda event: None)
    try:
        manager.set_servers(user_servers.servers, home.path, config)
        await manager.wait_until_started(2 * START_SECONDS)
        states = manager.states()
    finally:
        await manager.close()
    findings = [DoctorCheck(_AREA, "config.toml").warn(warning, fix) for warning in user_servers.warnings]
    for server in states:
        check = DoctorCheck(_AREA, server.name)
        if server.state == "ready":
            findings.append(check.ok(f"{plural(len(server.tools), 'tool')}."))
        else:
            findings.append(check.warn(server.error or "The server didn't answer.", fix))
    return findings
