"""The skills that were found, and those that were left out."""

from textual.widgets import OptionList

from otto.extensions.skills import LoadedSkills
from otto.tui.dialogs.list_detail import ListDetailDialog

_NONE = (
    "No skills were found. A skill is a folder with a SKILL.md, in .agents/skills or .claude/skills "
    "(here or in your home), or in skills in Otto's home."
)


class SkillsDialog(ListDetailDialog):
    """It closes with the name of the one to use."""

    def __init__(self, skills: LoadedSkills) -> None:
        super().__init__("Skills", ("enter", "use"), _NONE)
        self._skills = skills

    def on_mount(self) -> None:
        rows = []
        for skill in self._skills.found:
            unlisted = "\nThe model uses it only when you name it." * (not skill.listed)
            rows.append(
                (f"{skill.name}: {skill.description}", f"{skill.description}\n\n{skill.folder}{unlisted}")
            )
        self.show([*rows, *((f"✗ {warning}", warning) for warning in self._skills.warnings)])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._skills.found):
            self.finish(self._skills.found[event.option_index].name)
