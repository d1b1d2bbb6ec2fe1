"""The `/skills` dialog, for browsing the skills and picking one to use."""

from textual.widgets import OptionList

from otto.extensions.skills import LoadedSkills
from otto.tui.dialogs.list_detail import ListDetailDialog, ListDetailRow

_NO_SKILLS = (
    "No skills were found. A skill is a folder with a SKILL.md, in .agents/skills or .claude/skills "
    "(in this workspace or your home folder), or in the skills folder of Otto's home."
)


class SkillsDialog(ListDetailDialog):
    """Lists the skills, then any problems in loading them. Closes with the chosen skill's name."""

    def __init__(self, skills: LoadedSkills) -> None:
        super().__init__("Skills", ("enter", "use"), _NO_SKILLS)
        self._skills = skills

    def on_mount(self) -> None:
        rows = []
        for skill in self._skills.found:
            detail = f"{skill.description}\n\n{skill.folder}"
            if not skill.listed:
                detail += "\nThe model uses it only when you name it."
            rows.append(ListDetailRow(f"{skill.name}: {skill.description}", detail))
        rows += [ListDetailRow(f"✗ {warning}", warning) for warning in self._skills.warnings]
        self.show_rows(rows)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._skills.found):
            self.finish(self._skills.found[event.option_index].name)
