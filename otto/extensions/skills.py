"""Skills in the Agent Skills format. Only their names and descriptions go into the prompt."""

import re
from dataclasses import dataclass
from pathlib import Path

from otto.core.skills import Skill
from otto.core.text import one_line, well_formed
from otto.extensions.files import InvalidExtensionFile, real
from otto.extensions.frontmatter import entries, read_page
from otto.extensions.search_paths import SearchPaths

MOST_SKILLS = 300
DESCRIPTION_CHARS = 1024
# Past this, each description is shortened.
LISTING_CHARS = 16_000

_NAME = re.compile(r"\w[\w.:-]{0,63}")


@dataclass(frozen=True)
class Skills:
    found: tuple[Skill, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def listing(self) -> str:
        offered = [skill for skill in self.found if skill.listed]
        if not offered:
            return ""
        whole = sum(len(skill.description) for skill in offered) <= LISTING_CHARS
        room = DESCRIPTION_CHARS if whole else LISTING_CHARS // len(offered)
        rows = (f"- {skill.name}: {one_line(skill.description, room)}" for skill in offered)
        return "\n".join(["Skills. Where one fits the task, call load_skill before you start.", *rows])


def load_skills(places: SearchPaths) -> Skills:
    """Of two with one name, the nearer wins."""
    found: dict[str, Skill] = {}
    warnings = []
    for folder, boundary in places.folders("skills", (".agents/skills", ".claude/skills")):
        for entry in entries(folder):
            files = (Path(e.path) for e in entries(Path(entry.path)) if e.name.lower() == "skill.md")
            if not (file := next(files, None)):
                continue
            if len(found) == MOST_SKILLS:
                warnings.append(f"There are over {MOST_SKILLS} skills. Those from {file} on were left out.")
                return Skills(tuple(found.values()), tuple(warnings))
            try:
                skill = _read(file, boundary)
                found.setdefault(skill.name, skill)
            except InvalidExtensionFile as reason:
                warnings.append(well_formed(f"The skill {file} was left out: {reason}"))
    return Skills(tuple(found.values()), tuple(warnings))


def _read(file: Path, boundary: Path | None) -> Skill:
    page = read_page(file, boundary)
    if not (description := one_line(page.fields.get("description", ""), DESCRIPTION_CHARS)):
        raise InvalidExtensionFile(
            "it has no description. Start it with ---, `name:` and `description:` lines, and ---."
        )
    name = "-".join((page.fields.get("name") or file.parent.name).lower().split())
    if not _NAME.fullmatch(name):
        raise InvalidExtensionFile("its name must be at most 64 letters, digits and hyphens.")
    listed = not page.says("disable-model-invocation", "true")
    return Skill(name, description, page.body, real(file.parent), listed)
