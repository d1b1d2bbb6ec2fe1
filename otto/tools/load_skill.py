"""The `load_skill` tool: give the model a skill's instructions."""

import asyncio
from collections.abc import Sequence
from itertools import islice

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.skills import Skill
from otto.core.text import listing, one_line
from otto.core.tools import AgentTool, Effect, ToolContext, ToolOutput
from otto.tools.base import field, schema

MAX_FILES = 40


class LoadSkill(AgentTool):
    """Returns a skill's text, with the names of the other files in its folder."""

    spec = ToolSpec("load_skill", "Get a skill's instructions.", schema({"name": field("string")}))

    def __init__(self, skills: Sequence[Skill]) -> None:
        self._skills = {skill.name: skill for skill in skills}

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments["name"], 80)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        skill = self._skills.get(arguments["name"].strip().lower())
        if not skill:
            names = listing([skill.name for skill in self._skills.values() if skill.listed], 50)
            raise ToolError(f"There is no skill named '{self.target(arguments)}'. Use one of: {names}.")
        files = await asyncio.to_thread(_bundled_files, skill)
        opening = f"Follow this skill, {skill.name}."
        if files:
            opening += f" Its paths are relative to {skill.folder}, which also holds: {', '.join(files)}."
        return ToolOutput(f"{opening}\n\n{skill.body}", summary="loaded")


def _bundled_files(skill: Skill) -> list[str]:
    """The files in a skill's folder, except SKILL.md and hidden files."""
    paths = (path for path in islice(skill.folder.rglob("*"), 10 * MAX_FILES) if path.is_file())
    names = (path.relative_to(skill.folder).as_posix() for path in paths)
    shown = sorted(one_line(name) for name in names if name.lower() != "skill.md" and "/." not in f"/{name}")
    return shown[:MAX_FILES]
