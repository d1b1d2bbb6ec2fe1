"""Finding the tests that a criterion or the judge names."""

import re
from collections.abc import Sequence

from otto.verification.evidence.comparison import WHOLE_COMMAND, ComparedTest

# What separates the parts of a test's id, in the ids of all runners.
_SEPARATOR = re.compile(r"::| > |[./ \[]")
_WORD = re.compile(r"[A-Za-z0-9_]+")


def tests_named_by_judge(names: Sequence[str], tests: Sequence[ComparedTest]) -> list[ComparedTest]:
    """The tests whose ids have one of these names as whole parts. So a file's name stands for its tests."""
    wanted = [_parts(name) for name in names]
    return [test for test in tests if wanted and any(name in _parts(test.id) for name in wanted)]


def tests_named_in(text: str, tests: Sequence[ComparedTest]) -> list[ComparedTest]:
    """The tests whose own names are in the text. If there are none, those whose files it names.

    A name counts only if it can't be an ordinary word, as `test_add` and `TestAdd` can't.
    """
    names = {word for word in _WORD.findall(text) if re.match(r"(?i:test)[_A-Z0-9]|[a-z0-9]+_\w+_", word)}
    candidates = [test for test in tests if names and test.test.unit != WHOLE_COMMAND]
    by_name = [
        test
        for test in candidates
        if not names.isdisjoint(_SEPARATOR.split(test.id.removeprefix(test.test.file).partition("[")[0]))
    ]
    return by_name or [test for test in tests if test.test.file and _names_file(text, test.test.file)]


def _names_file(text: str, file: str) -> bool:
    name = file.rpartition("/")[2]
    return "test" in name.lower() and name in text


def _parts(name: str) -> str:
    """The name with one mark around each of its parts, so that `in` matches only whole parts."""
    return "\0" + _SEPARATOR.sub("\0", name) + "\0"
