"""The runner for Mocha, against the real program."""

import json

import pytest

from otto.verification.evidence.check import Check
from tests.support.running_checks import run_check, write_project
from tests.support.toolchains import link_node_modules, with_program

pytestmark = pytest.mark.slow

PASSES = "it('a', () => {});"


def run_script(root, script, files):
    link_node_modules(root, "mocha")
    write_project(root, {"package.json": json.dumps({"scripts": {"test": script}}), **files})
    return run_check(root, Check("npm test"), variables=with_program("node"))


# With an option of Node's, Mocha starts a second process.
@pytest.mark.parametrize("options", ["", "--stack-size=900", "--parallel --jobs 2"])
def test_each_test_has_its_outcome_although_the_script_stops_at_a_failure(tmp_path, options):
    source = """
        describe('sum', () => {
          it('subtracts', () => { throw new Error('not equal'); });
          it('adds', () => {});
          it.skip('skipped', () => {});
        });
    """
    finished = run_script(tmp_path, f"mocha --bail {options}", {"test/a.js": source, "test/b.js": PASSES})
    assert finished.outcomes == {
        "test/a.js > sum > subtracts": "failed",
        "test/a.js > sum > adds": "passed",
        "test/a.js > sum > skipped": "skipped",
        "test/b.js > a": "passed",
    }
    assert "not equal" in finished.report.tests["test/a.js > sum > subtracts"].message
    assert finished.report.load_errors == {}


def test_a_file_that_fails_to_load_hides_no_other(tmp_path):
    files = {
        "test/a.js": "describe('broken', () => { require('./missing'); });",
        "test/b.js": f"describe('whole', () => {{ {PASSES} }});",
    }
    finished = run_script(tmp_path, "mocha", files)
    assert finished.outcomes == {"test/b.js > whole > a": "passed"}
    assert "./missing" in finished.report.load_errors["test/a.js"]
    assert finished.exit_code != 0


def test_a_hook_that_fails_is_an_error_of_its_file(tmp_path):
    source = f"describe('set up', () => {{ before(() => {{ throw new Error('in hook'); }}); {PASSES} }});"
    finished = run_script(tmp_path, "mocha", {"test/a.js": source, "test/b.js": PASSES})
    assert finished.outcomes == {"test/b.js > a": "passed"}
    assert "in hook" in finished.report.load_errors["test/a.js"]


def test_a_run_that_exits_early_has_no_pass(tmp_path):
    finished = run_script(tmp_path, "mocha", {"test/a.js": PASSES + "process.exit(0);"})
    assert (finished.exit_code, finished.outcomes) == (0, {})
    assert set(finished.report.load_errors) == {"", "test/a.js"}
