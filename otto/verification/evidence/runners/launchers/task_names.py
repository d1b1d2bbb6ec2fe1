"""Telling from its name whether a target, a script or a session runs tests."""

import re
from collections.abc import Sequence

_TEST_WORDS = frozenset({"test", "tests", "pytest", "unittest", "unittests", "spec", "specs"})
# A test command is replayed unasked with the worker's network, so a name with any other word doesn't count:
# `test-release` may publish something. Such a command still has its reports read, as an ordinary check.
_OTHER_WORDS = frozenset(
    """all api backend browser ci cjs cli client core cov coverage doc dom e2e edge esm fast frontend full
    functional go integration jest js jsdom lib local mocha node nodejs once only py python quick run rust
    server short slow smoke ts unit vitest web""".split()  # noqa: SIM905
)
# Tasks that may come with a test task, as in `make clean test`.
_PREPARING_TASKS = frozenset({"all", "build", "clean", "compile", "lint"})


def is_test_task(name: str) -> bool:
    words = set(re.split(r"[-_:./]", name.lower())) - {""}
    return name == "check" or (not words.isdisjoint(_TEST_WORDS) and words <= _TEST_WORDS | _OTHER_WORDS)


def are_test_tasks(names: Sequence[str]) -> bool:
    """Whether the tasks run tests, and do nothing else but prepare for them."""
    others = [name for name in names if name not in _PREPARING_TASKS]
    return bool(others) and all(map(is_test_task, others))
