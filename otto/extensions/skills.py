"""Loading skills in the Agent Skills format. Only their names and descriptions go into the prompt."""

from pathlib import Path
from typing import NamedTuple

from otto.core.lazy_regex import lazy_compile
from otto.core.skills import Skill
from otto.core.text import one_line, well_formed
from otto.extensions.files import InvalidExtensionFile, real_path
from otto.extensions.frontmatter import read_document, visible_entries
from otto.extensions.search_paths import SearchPaths

MAX_SKILLS = 300
# One skill's description is cut to this length.
DESCRIPTION_CHARS = 1024
# If the descriptions together are longer than this, each one is shortened.
LISTING_CHARS = 16_000

_NAME = lazy_compile(r"\w[\w.:-]{0,63}")


class LoadedSkills(NamedTuple):
    """The skills that were found, and a warning for each one that was left out."""

    found: tuple[Skill, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def listing(self) -> str:
        """The list of skills for the system prompt."""
        offered = [skill for skill in self.found if skill.listed]
        if not offered:
            return ""
        all_fit = sum(len(skill.description) for skill in offered) <= LISTING_CHARS
        max_chars = DESCRIPTION_CHARS if all_fit else LISTING_CHARS // len(offered)
        rows = (f"- {skill.name}: {one_line(skill.description, max_chars)}" for skill in offered)
        return "\n".join(["Skills. Where one fits the task, call load_skill before you start.", *rows])


def load_skills(search_paths: SearchPaths) -> LoadedSkills:
    """Load all skills. If two have the same name, the one nearer to the workspace is used."""
    found: dict[str, Skill] = {}
    warnings = []
    for folder, boundary in search_paths.folders("skills", (".agents/skills", ".claude/skills")):
        for entry in visible_entries(folder):
            files = (
                Path(inner.path)
                for inner in visible_entries(Path(entry.path))
                if inner.name.lower() == "skill.md"
            )
            if not (file := next(files, None)):
                continue
            if len(found) == MAX_SKILLS:
                warnings.append(f"There are over {MAX_SKILLS} skills. Those from {file} on were left out.")
                return LoadedSkills(tuple(found.values()), tuple(warnings))
            try:
                skill = _read_skill(file, boundary)
                found.setdefault(skill.name, skill)
            except InvalidExtensionFile as reason:
                warnings.append(well_formed(f"The skill {file} was left out: {reason}"))
    return LoadedSkills(tuple(found.values()), tuple(warnings))


def _read_skill(file: Path, boundary: Path | None) -> Skill:
    document = read_document(file, boundary)
    if not (description := one_line(document.fields.get("description", ""), DESCRIPTION_CHARS)):
        raise InvalidExtensionFile(
            "it has no description. Start it with ---, `name:` and `description:` lines, and ---."
        )
    name = "-".join((document.fields.get("name") or file.parent.name).lower().split())
    if not _NAME.fullmatch(name):
        raise InvalidExtensionFile("its name must be at most 64 letters, digits and hyphens.")
    listed = not document.field_equals("disable-model-invocation", "true")
    return Skill(name, description, document.body, real_path(file.parent), listed)
