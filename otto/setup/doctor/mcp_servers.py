"""The person's own MCP servers, each started and asked for its tools. A workspace's are left alone."""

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
    """Otto works without them, so a fault only warns."""
    fix = f"Mend its table in {home.config_file}, or set `enabled = false` there."
    try:
        own = load_user_servers(home.config_file)
    except ConfigError as error:
        return [DoctorCheck(_AREA, "all").fail(str(error), "Mend that, and check again.")]
    hub = McpManager(None, home.logs, lambda event: None)
    try:
        hub.set_servers(own.servers, home.path, config)
        await hub.wait_until_started(2 * START_SECONDS)
        states = hub.states()
    finally:
        await hub.close()
    return [DoctorCheck(_AREA, "config.toml").warn(warning, fix) for warning in own.warnings] + [
        DoctorCheck(_AREA, state.name).ok(f"{plural(len(state.tools), 'tool')}.")
        if state.state == "ready"
        else DoctorCheck(_AREA, state.name).warn(state.error or "It didn't answer.", fix)
        for state in states
    ]
