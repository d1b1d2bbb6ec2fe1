"""Which of Otto's own tools a host lets a session have, and the host's own beside them."""

from collections.abc import Sequence
from dataclasses import replace

from otto.agent.tool_environment import ToolEnvironment
from otto.core.errors import ConfigError
from otto.core.options import Options
from otto.core.tools import AgentTool
from otto.tools.registry import optional_tools_by_name

_TALK = ("ask_user", "recall_memory")
_FILES = ("read_file", "write_file", "edit_file", "list_files", "search_files", "code_map", "rag")
_SEATED = ("view_image", "web_search", "complete_code", "predict_edit")
_NO_PROGRAMS = (*_TALK, *_FILES, *_SEATED, "switch_mode", "delegate", "load_skill")
_ALLOWED = {"files": _NO_PROGRAMS, "minimal": _TALK}
_TAKEN = frozenset((*_NO_PROGRAMS, "execute_bash", "find_tools", "call_tool"))
# The `evaluate` and `plan` seats answer through these.
_FORMS = ("set_criteria", "give_verdict", "save_lessons")

MAX_HOST_TOOLS = 100


def apply_profile(tool_environment: ToolEnvironment, options: Options) -> ToolEnvironment:
    allowed = _ALLOWED.get(options.profile, tool_environment.tools)
    own = {
        name: tool
        for name, tool in tool_environment.tools.items()
        if name in allowed and name not in options.without
    }
    tools = own | {tool.spec.name: tool for tool in options.tools}
    skills = tool_environment.skills_listing if "load_skill" in tools else ""
    anywhere = options.attaches_anywhere and options.profile == "full"
    return replace(tool_environment, tools=tools, skills_listing=skills, attaches_anywhere=anywhere)


def check_host_tools(tools: Sequence[AgentTool]) -> None:
    names = [tool.spec.name for tool in tools]
    if len(names) > MAX_HOST_TOOLS:
        raise ConfigError(f"A session takes at most {MAX_HOST_TOOLS} tools of its host's. Merge some.")
    for name in names:
        is_built_in = name in _TAKEN or name in _FORMS or name in optional_tools_by_name()
        if is_built_in or name.startswith("mcp__") or names.count(name) > 1:
            raise ConfigError(f"There is already a tool named {name}. Give this one another name.")
