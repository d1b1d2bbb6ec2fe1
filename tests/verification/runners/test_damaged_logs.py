"""What a run of Node, Go or Cargo leaves in its scratch folder can be anything."""

import json
import random

import pytest

from otto.verification.evidence.report import MAX_MESSAGE_CHARS
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.registry import read_reports, readable_output
from tests.support.running_checks import tree_of, write_project

ODD_VALUES = [None, 1, "", "\ud800", "x" * 5000, [], [{}], {}, True, "/"]
TARGET = {"name": "a", "src_path": "src/lib.rs"}
LOGS = {
    "jest-records-1": [
        {"kind": "test", "file": "a.js", "project": "p", "key": 1, "names": ["a"], "outcome": "running"},
        {"kind": "error", "file": "a.js", "message": "m"},
        {
            "kind": "file_end",
            "file": "a.js",
            "tests": [{"names": ["a"], "outcome": "failed", "message": "m"}],
        },
        {"kind": "end"},
    ],
    "go-log-1": [
        "/",
        {"Action": "run", "Package": "m", "Test": "TestA"},
        {"Action": "output", "Package": "m", "Test": "TestA", "Output": "m"},
        {"Action": "fail", "Package": "m", "Test": "TestA"},
        {"Action": "fail", "Package": "m", "FailedBuild": "m"},
        "otto-exit-status 1",
    ],
    "cargo-log-1": [
        "/",
        {"reason": "compiler-artifact", "target": TARGET},
        {"reason": "compiler-artifact", "target": TARGET, "executable": "a-1"},
        {"reason": "compiler-message", "target": {}, "message": {"level": "error", "rendered": "m"}},
        {"reason": "build-finished", "success": True},
        *("     Running a (a-1)", "running 1 test", "test a ... FAILED", "failures:", "    a", ""),
        "test result: FAILED. 0 passed; 1 failed; 0 ignored;",
        *("   Doc-tests a", "running 1 test", "test /a.rs - f (line 1) ... ok"),
        "otto-exit-status 101",
    ],
}


@pytest.fixture
def place(tmp_path):
    root = write_project(tmp_path / "project", {"src/lib.rs": ""})
    (tmp_path / "scratch").mkdir()
    return RunPlace(root=root, folder="", tree=tree_of(root), scratch=tmp_path / "scratch", variables={})


def damaged(line, chance):
    if isinstance(line, dict):
        fields = {key: chance.choice(ODD_VALUES) if chance.random() < 0.15 else line[key] for key in line}
        line = json.dumps(fields, separators=(",", ":"))
    return line[: chance.randrange(len(line) + 1)] if chance.random() < 0.1 else line


@pytest.mark.parametrize("name", LOGS)
def test_a_damaged_log_gives_a_report_that_can_be_stored(place, name):
    chance = random.Random(1)
    texts = []
    for _ in range(200):
        text = "".join(f"{damaged(line, chance)}\n" for line in LOGS[name])
        (place.scratch / name).write_text(text)
        readable_output(text).encode()
        if report := read_reports("", place):
            json.dumps([report.tests, report.load_errors], ensure_ascii=False).encode()
            texts += [*(test.message for test in report.tests.values()), *report.load_errors.values()]
    assert 0 < max(map(len, texts)) <= MAX_MESSAGE_CHARS


@pytest.mark.parametrize("name", LOGS)
def test_a_link_in_place_of_a_log_is_an_error(place, name):
    (place.scratch / name).symlink_to(place.root / "src/lib.rs")
    assert "not an ordinary file" in read_reports("", place).load_errors[""]
