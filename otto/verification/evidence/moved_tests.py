"""Recognising a test that already failed, after the work has moved it to another file, class or module."""

import re
from collections.abc import Sequence
from dataclasses import replace

from otto.verification.evidence.comparison import ComparedTest


def with_moved_failures_joined(tests: Sequence[ComparedTest]) -> list[ComparedTest]:
    """The tests, where a failing one that is gone and a new failing one of the same name count as one."""
    gone: dict[str, list[str]] = {}
    for test in tests:
        if test.is_removed and test.before == test.old_form == "failed":
            gone.setdefault(_own_name(test), []).append(test.id)
    old_ids = set()
    joined = []
    for test in tests:
        if test.is_new and test.after == test.on_old_code == "failed" and gone.get(_own_name(test)):
            old_ids.add(gone[_own_name(test)].pop())
            joined.append(replace(test, before="failed", old_form="failed"))
        else:
            joined.append(test)
    return [test for test in joined if test.id not in old_ids]


def _own_name(test: ComparedTest) -> str:
    return re.split("::| > ", test.id.removeprefix(test.test.unit))[-1]
