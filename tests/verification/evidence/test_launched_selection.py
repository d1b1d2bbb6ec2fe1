"""Which launchers can run only some of their tests, and how they are told."""

import json

import pytest

from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.launched_selection import with_selection
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import RunPlace
from tests.support.running_checks import tree_of, write_project


@pytest.mark.parametrize(
    ("command", "script", "narrowed"),
    [
        ("npm test", "node --test", "npm test -- a.test.js"),
        ("pnpm test", "NODE_ENV=test node --test", "pnpm test a.test.js"),
        ("yarn test", "jest --coverage", "yarn test --passWithNoTests 'a.test.js$'"),
        ("npm test", "node --test lib", "npm test"),
        ("npm test", "jest && eslint .", "npm test"),
        ("npm test", "npm run unit", "npm test"),
        ("npm test", "mocha", "npm test"),
        ("npm test -- --shard=1/2", "jest", "npm test -- --shard=1/2"),
    ],
)
def test_a_package_script_gets_the_files_only_if_it_is_one_plain_runner(tmp_path, command, script, narrowed):
    package = json.dumps({"scripts": {"test": script, "unit": "jest"}})
    root = write_project(tmp_path / "project", {"package.json": package, "a.test.js": ""})
    place = RunPlace(root=root, folder="", tree=tree_of(root), scratch=tmp_path, variables={})
    (check,) = checks_in(command, root)
    assert with_selection(check, Selection(files=("a.test.js",)), place).command == narrowed
