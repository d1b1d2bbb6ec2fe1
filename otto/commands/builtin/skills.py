"""`/skills`: list the skills that Otto has found, and those that it had to leave out."""

from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput, View
from otto.core.text import one_line
from otto.extensions.skills import LoadedSkills
from otto.runtime.session import AgentSession


@dataclass(frozen=True)
class SkillsView(View[None]):
    """The skills, and a warning for each one that is broken."""

    skills: LoadedSkills

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        rows = [f"{one_line(skill.name)}: {one_line(skill.description, 300)}" for skill in self.skills.found]
        example = session.runtime.home.path / "skills" / "NAME" / "SKILL.md"
        await ui.say(ListOutput(rows) if rows else f"No skills yet. Put one in {example}.")
        for warning in self.skills.warnings:
            await ui.say(warning, "warning")


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(SkillsView(session.extensions.skills()))


COMMAND = Command("skills", "the skills that Otto has found", run=run)
