"""The runner for `node --test`, against the system's Node and a new one."""

import json

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.node_test import NodeTestRunner
from tests.support.running_checks import run_check, tree_of, write_project
from tests.support.toolchains import with_program, with_toolchains

pytestmark = pytest.mark.slow

CHECK = Check("node", ("--test",), runner="node")
HEAD = "const { test, describe, it, before, after } = require('node:test');\n"
PASSES = HEAD + "test('a', () => {});"


@pytest.fixture(params=["system", "new"])
def run(request, tmp_path):
    variables = with_program("node") if request.param == "system" else with_toolchains()
    return lambda files, check=CHECK, selection=None: run_check(
        write_project(tmp_path / "my project", files), check, selection, variables
    )


def test_each_test_has_its_outcome_and_a_distinct_id(run):
    source = """
        describe('sum', () => {
          it('adds', () => { console.log('not ok 1 - printed'); });
          it('adds', () => { require('assert').equal(1, 2, 'one is not two'); });
          it.skip('skipped', () => {});
          it('to do', { todo: true }, () => { throw new Error('later'); });
        });
        test('parent', async (t) => { await t.test('child', () => {}); });
        describe('at once', { concurrency: true }, () => {
          describe('slow', () => it('x', () => new Promise((resolve) => setTimeout(resolve, 30))));
          describe('quick', () => it('x', () => {}));
        });
    """
    finished = run({"test/a.js": HEAD + source})
    assert finished.outcomes == {
        "test/a.js > sum > adds": "passed",
        "test/a.js > sum > adds #2": "failed",
        "test/a.js > sum > skipped": "skipped",
        "test/a.js > sum > to do": "skipped",
        "test/a.js > parent": "passed",
        "test/a.js > parent > child": "passed",
        "test/a.js > at once > slow > x": "passed",
        "test/a.js > at once > quick > x": "passed",
    }
    failed = finished.report.tests["test/a.js > sum > adds #2"]
    assert (failed.file, failed.unit) == ("test/a.js", "test/a.js")
    assert "one is not two" in failed.message
    assert finished.report.load_errors == {}


def test_a_file_that_fails_to_load_does_not_hide_the_others(run):
    finished = run(
        {
            "a.test.js": PASSES,
            "b.test.mjs": "import { missing } from './lib.mjs';",
            "c.test.js": "this is not JavaScript",
            "lib.mjs": "",
        }
    )
    assert finished.outcomes == {"a.test.js > a": "passed"}
    assert finished.report.load_errors.keys() == {"b.test.mjs", "c.test.js"}
    assert "missing" in finished.report.load_errors["b.test.mjs"]


@pytest.mark.parametrize("death", ["process.exit(0)", "process.kill(process.pid, 'SIGKILL')"])
def test_the_test_during_which_the_process_ends_has_failed(run, death):
    finished = run({"a.test.js": f"{PASSES} test('b', () => {death}); test('c', () => {{}});"})
    assert finished.outcomes == {"a.test.js > a": "passed", "a.test.js > b": "failed"}
    assert finished.report.load_errors.keys() == {"a.test.js"}


def test_a_failure_outside_the_tests_is_an_error_of_the_file(run):
    finished = run(
        {
            "hook.test.js": HEAD
            + "describe('s', () => { after(() => { throw new Error('in hook'); }); it('a'); });",
            "late.test.js": HEAD
            + "test('a', () => { setTimeout(() => { throw new Error('late'); }, 20); });",
        }
    )
    assert "in hook" in finished.report.load_errors["hook.test.js"]
    assert "late" in finished.report.load_errors["late.test.js"]


def test_a_plain_script_is_one_test(run):
    finished = run({"test/good.js": "", "test/bad.js": "require('assert').ok(false);"})
    assert finished.outcomes == {"test/good.js": "passed"}
    assert finished.report.load_errors.keys() == {"test/bad.js"}


def test_a_filter_that_matches_nothing_gives_no_pass(run):
    finished = run({"a.test.js": PASSES}, Check("node", ("--test", "--test-name-pattern=zzz"), runner="node"))
    assert "passed" not in finished.outcomes.values()


def test_every_run_behind_npm_is_read_whatever_its_reporter(run):
    script = "node --test --test-reporter=dot a.test.js && node b.test.js && node all.js"
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "all.js": "require('node:test').run({ files: ['c.test.js'] }).resume();",
        **dict.fromkeys(["a.test.js", "b.test.js", "c.test.js"], PASSES),
    }
    finished = run(files, Check("npm test"))
    assert finished.outcomes == {f"{name}.test.js > a": "passed" for name in "abc"}
    assert finished.report.load_errors == {}


def test_a_run_that_a_test_starts_is_left_out_and_sees_no_hook(run):
    source = """test('outer', () => {
      const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
      require('assert').equal(env.NODE_OPTIONS, undefined);
      const inner = require('child_process').spawnSync('node', ['--test', 'inner.js'], { env });
      require('assert').equal(inner.status, 1);
    });"""
    finished = run({"a.test.js": HEAD + source, "inner.js": HEAD + "test('inner', () => { throw 1; });"})
    assert finished.outcomes == {"a.test.js > outer": "passed"}


def test_a_selection_runs_only_its_test_files(run):
    files = {"app/test/a.js": PASSES, "app/test/b.js": PASSES, "app/lib.js": ""}
    selection = Selection(files=("app/test/b.js", "app/lib.js", "app/test/gone.js"))
    finished = run(files, Check("node", ("--test",), "app", "node"), selection)
    assert finished.outcomes == {"app/test/b.js > a": "passed"}


def test_files_are_told_apart_when_one_process_runs_them_all(tmp_path):
    write_project(tmp_path, {"a.test.js": PASSES, "b.test.js": PASSES, "c.test.js": "require('gone');"})
    check = Check("node", ("--test", "--test-isolation=none"), runner="node")
    finished = run_check(tmp_path, check, variables=with_toolchains())
    assert finished.outcomes == {"a.test.js > a": "passed", "b.test.js > a": "passed"}
    assert finished.report.load_errors.keys() == {"c.test.js"}


def test_a_script_under_the_permission_model_still_runs(tmp_path):
    write_project(tmp_path, {"package.json": "{}"})
    finished = run_check(tmp_path, Check("node --permission -p 6*7"), variables=with_toolchains())
    assert (finished.exit_code, finished.output.strip()) == (0, "42")


def test_only_a_project_with_node_tests_gets_the_command(tmp_path):
    tree = tree_of(write_project(tmp_path, {"a/x.test.js": PASSES, "b/x.test.js": "test('for jest');"}))
    assert [NodeTestRunner().project_command(tree, folder) for folder in "ab"] == ["node --test", ""]
