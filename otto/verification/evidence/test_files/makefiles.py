"""Reading the rules of a Makefile, to find its test targets and what they run."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from otto.verification.evidence.runners.launchers.task_names import is_test_task
from otto.verification.evidence.test_files.parts import FilePart, SplitFile, with_distinct_keys

# A line with its continuation lines.
_LINE = r"(?:\\\r?\n|[^\n])*+"
# The groups are the targets, the rest of their line, and the recipe.
_RULE = re.compile(rf"(?m)^([^\s:=#][^\n:=#]*+)::?+(?!:?=)({_LINE})((?:\n(?:\r?\n|#.*\n)*+\t{_LINE})*+)")
# The groups are a variable's name and its value.
_VARIABLE = re.compile(rf"(?m)^(?:export +|override +)?(\w++)[ \t]*+[:?+]*+=({_LINE})")
# `$(NAME)`, `${NAME}`, or the `$$` that stands for a dollar sign.
_REFERENCE = re.compile(r"\$\$|\$[({]([^(){}]*)[)}]")
# Variables can name each other, so expanding them needs limits.
_MAX_EXPANSIONS = 3
_MAX_VALUE_CHARS = 500
_MAX_EXPANDED_CHARS = 10_000


class MakeRule(NamedTuple):
    """A rule of a Makefile, with its range in the text."""

    targets: list[str]
    prerequisites: list[str]
    recipe: list[str]
    start: int
    end: int


def commands_of_targets(text: str, targets: Sequence[str]) -> list[str]:
    """The commands of the targets and their direct prerequisites, with plain variables filled in."""
    variables = {"MAKE": "make", "CURDIR": "."} | {
        name: value.strip() for name, value in _VARIABLE.findall(text)
    }
    rules = list(_rules(text))
    wanted = {
        *targets,
        *(name for rule in rules if set(rule.targets) & set(targets) for name in rule.prerequisites),
    }
    lines = [line for rule in rules if not wanted.isdisjoint(rule.targets) for line in rule.recipe]
    return [_expanded(line, variables).lstrip("@-+ ") for line in lines]


def split_makefile(content: bytes) -> SplitFile:
    """A Makefile, whose test parts are its test targets and the variables that only they use."""
    # With this encoding, offsets in the text are offsets in the bytes.
    text = content.decode("latin-1")
    parts = []
    other_texts = []
    position = 0
    for rule in _rules(text):
        if all(map(is_test_task, rule.targets)):
            form = "\n".join([" ".join(rule.prerequisites), *rule.recipe, "."])
            parts.append(FilePart(" ".join(rule.targets), rule.start, rule.end, form))
            other_texts.append(text[position : rule.start])
            position = rule.end
    other_text = "".join([*other_texts, text[position:]])
    test_references = set(_REFERENCE.findall(text)) - set(_REFERENCE.findall(other_text))
    for match in _VARIABLE.finditer(text):
        if match[1] in test_references or "TEST" in match[1]:
            parts.append(FilePart(f"{match[1]}=", *match.span(), " ".join(match[0].split())))
    return SplitFile(content, with_distinct_keys(sorted(parts, key=lambda part: part.start)), {})


def _rules(text: str) -> Iterator[MakeRule]:
    for match in _RULE.finditer(text):
        prerequisites, _, inline = _joined(match[2]).partition("#")[0].partition(";")
        lines = (line.strip() for line in [inline, *_joined(match[3]).splitlines()])
        recipe = [line for line in lines if line and not line.startswith("#")]
        yield MakeRule(match[1].split(), prerequisites.split(), recipe, *match.span())


def _joined(text: str) -> str:
    """The text, with each continuation line joined to the line before it."""
    return re.sub(r"\\\r?\n\s*", " ", text)


def _expanded(text: str, variables: dict[str, str]) -> str:
    def value_of(reference: re.Match[str]) -> str:
        return "$$" if reference[1] is None else variables.get(reference[1], "")[:_MAX_VALUE_CHARS]

    for _ in range(_MAX_EXPANSIONS):
        text = _joined(_REFERENCE.sub(value_of, text))[:_MAX_EXPANDED_CHARS]
    return text.replace("$$", "$")
