"""Tool profiles: which built-in tools a host lets a session have, and the tools that the host adds.

A host is a program that embeds Otto or uses its server.
"""

from collections.abc import Sequence
from dataclasses import replace

from otto.agent.tool_environment import ToolEnvironment
from otto.core.errors import ConfigError
from otto.core.options import Options
from otto.core.tools import AgentTool
from otto.tools.registry import optional_tools_by_name

_CONVERSATION_TOOLS = ("ask_user", "recall_memory")
_FILE_TOOLS = ("read_file", "write_file", "edit_file", "list_files", "search_files", "code_map", "rag")
_MODEL_BACKED_TOOLS = ("view_image", "web_search", "complete_code", "predict_edit")
_TOOLS_THAT_RUN_NOTHING = (
    *_CONVERSATION_TOOLS,
    *_FILE_TOOLS,
    *_MODEL_BACKED_TOOLS,
    "switch_mode",
    "delegate",
    "load_skill",
)
# The profile "full" has every tool.
_TOOLS_BY_PROFILE = {"files": _TOOLS_THAT_RUN_NOTHING, "minimal": _CONVERSATION_TOOLS}
_RESERVED_NAMES = frozenset((*_TOOLS_THAT_RUN_NOTHING, "execute_bash", "find_tools", "call_tool"))
# Models give criteria, verdicts and lessons by calling these tools, so a host may not use their names.
_ANSWER_TOOLS = ("set_criteria", "give_verdict", "save_lessons")

MAX_HOST_TOOLS = 100


def apply_profile(environment: ToolEnvironment, options: Options) -> ToolEnvironment:
    """Keep only the built-in tools that the options allow, and add the host's tools."""
    allowed = _TOOLS_BY_PROFILE.get(options.profile, environment.tools)
    built_in = {
        name: tool
        for name, tool in environment.tools.items()
        if name in allowed and name not in options.without
    }
    tools = built_in | {tool.spec.name: tool for tool in options.tools}
    skills = environment.skills_listing if "load_skill" in tools else ""
    anywhere = options.attaches_anywhere and options.profile == "full"
    return replace(environment, tools=tools, skills_listing=skills, attaches_anywhere=anywhere)


def check_host_tools(tools: Sequence[AgentTool]) -> None:
    """Raise `ConfigError` if the host has too many tools, or if one has a name that is taken."""
    names = [tool.spec.name for tool in tools]
    if len(names) > MAX_HOST_TOOLS:
        raise ConfigError(f"A session takes at most {MAX_HOST_TOOLS} tools of its host's. Merge some.")
    for name in names:
        is_built_in = name in _RESERVED_NAMES or name in _ANSWER_TOOLS or name in optional_tools_by_name()
        if is_built_in or name.startswith("mcp__") or names.count(name) > 1:
            raise ConfigError(f"There is already a tool named {name}. Give this one another name.")
