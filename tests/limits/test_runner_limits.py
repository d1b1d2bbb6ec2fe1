"""Going past the limits on what a test runner reports."""

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import MAX_MESSAGE_CHARS
from tests.support.running_checks import run_check, write_project


@pytest.mark.slow
def test_a_long_failure_message_is_cut(tmp_path):
    write_project(
        tmp_path, {"test_a.py": f"def test_a():\n    raise ValueError('a' * {MAX_MESSAGE_CHARS * 3})\n"}
    )
    (test,) = run_check(tmp_path, Check("pytest", runner="pytest")).report.tests.values()
    assert MAX_MESSAGE_CHARS / 2 < len(test.message) <= MAX_MESSAGE_CHARS
