"""The runners for Jest and Vitest, against the real programs."""

import json

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.registry import runner_named
from tests.support.running_checks import run_check, tree_of, write_project
from tests.support.toolchains import link_node_modules, with_program

pytestmark = pytest.mark.slow

PASSES = "test('a', () => {});"
FAILS = "test('a', () => { expect(1).toBe(2); });"


class Project:
    """A project that uses one of the two runners."""

    def __init__(self, root, name):
        self.root = root
        self.name = name
        link_node_modules(root, name)

    def run(self, files, script="", selection=None, **settings):
        """Run the tests directly, or through `npm test` if there is a `script`."""
        if self.name == "jest":
            config = {"jest.config.js": f"module.exports = {json.dumps(settings)};"}
        else:
            config = {
                "vitest.config.mjs": f"export default {json.dumps({'test': {'globals': True, **settings}})};"
            }
        write_project(
            self.root, {"package.json": json.dumps({"scripts": {"test": script}}), **config, **files}
        )
        start = runner_named(self.name).project_command(tree_of(self.root), "")
        check = Check("npm test") if script else Check(start, runner=self.name)
        return run_check(self.root, check, selection, with_program("node"))


@pytest.fixture(params=["jest", "vitest"])
def project(request, tmp_path):
    return Project(tmp_path / "my project", request.param)


def test_each_test_has_its_outcome_and_a_broken_file_hides_nothing(project):
    source = """
        describe('sum', () => {
          it('adds', () => { console.log('FAIL printed'); });
          it('adds', () => { expect('one').toBe('two'); });
          it.skip('skipped', () => {});
          it.todo('to do');
          (it.failing || it.fails)('known', () => { throw new Error('later'); });
        });
        describe('set up', () => { beforeAll(() => { throw new Error('in hook'); }); it('a', () => {}); });
    """
    finished = project.run(
        {
            "src/a.test.js": source,
            "only.test.js": "test.only('shown', () => {}); test('hidden', () => {});",
            "broken.test.js": "require('./missing');" + PASSES,
        }
    )
    assert finished.outcomes == {
        "src/a.test.js > sum > adds": "passed",
        "src/a.test.js > sum > adds #2": "failed",
        "src/a.test.js > sum > skipped": "skipped",
        "src/a.test.js > sum > to do": "skipped",
        "src/a.test.js > sum > known": "skipped",
        "src/a.test.js > set up > a": "failed",
        "only.test.js > shown": "passed",
        "only.test.js > hidden": "skipped",
    }
    failed = finished.report.tests["src/a.test.js > sum > adds #2"]
    assert failed.file == "src/a.test.js"
    assert "two" in failed.message
    assert "missing" in finished.report.load_errors["broken.test.js"]
    assert "" not in finished.report.load_errors


def test_runs_behind_npm_go_on_past_failures_whatever_the_project_sets(project):
    name = project.name
    options = "--watchAll --reporters summary" if name == "jest" else "--watch --reporter dot"
    files = {"one/a.test.js": FAILS + "test('b', () => {});", "one/b.test.js": FAILS, "two/a.test.js": PASSES}
    finished = project.run(
        files, f"{name} one/ --bail 1 {options}; {name} two/", bail=1, maxWorkers=1, reporters=["default"]
    )
    assert finished.outcomes == {
        "one/a.test.js > a": "failed",
        "one/a.test.js > b": "passed",
        "one/b.test.js > a": "failed",
        "two/a.test.js > a": "passed",
    }
    assert finished.report.load_errors == {}


def test_snapshots_are_neither_written_nor_updated(project):
    stale = "test('a', () => { expect(1).toMatchInlineSnapshot(`2`); });"
    files = {"new.test.js": "test('a', () => { expect(1).toMatchSnapshot(); });", "stale.test.js": stale}
    finished = project.run(files, f"{project.name} -u")
    assert finished.outcomes == {"new.test.js > a": "failed", "stale.test.js > a": "failed"}
    assert (project.root / "stale.test.js").read_text() == stale
    assert not (project.root / "__snapshots__").exists()


def test_a_run_whose_process_dies_is_not_complete(project):
    dies = "test('b', () => { process.kill(process.pid, 'SIGKILL'); });"
    finished = project.run({"a.test.js": PASSES + dies + "test('c', () => {});"})
    assert "a.test.js" in finished.report.load_errors
    # Vitest's worker sends its progress in batches, so the last of it can be lost.
    if project.name == "jest":
        assert finished.outcomes == {"a.test.js > a": "passed", "a.test.js > b": "failed"}
    assert finished.outcomes.get("a.test.js > b") != "passed"


def test_a_script_that_replaces_node_options_is_still_read(project):
    source = "test('a', () => { expect(process.env.NODE_OPTIONS).toBe('--no-warnings'); });"
    finished = project.run({"a.test.js": source}, f"NODE_OPTIONS=--no-warnings {project.name}")
    assert finished.outcomes == {"a.test.js > a": "passed"}


def test_a_run_that_a_test_starts_is_left_out_and_sees_no_hook(project):
    source = """test('outer', () => {
      expect(process.env.NODE_OPTIONS).toBe(undefined);
      expect(require('child_process').spawnSync('node', ['--test', 'inner.cjs']).status).toBe(1);
    });"""
    finished = project.run(
        {"a.test.js": source, "inner.cjs": "require('node:test')('inner', () => { throw 1; });"}
    )
    assert finished.outcomes == {"a.test.js > outer": "passed"}


def test_a_selection_runs_only_its_files(project):
    files = {"a.test.js": PASSES, "[id] (x)/b.test.js": PASSES, "lib.js": ""}
    finished = project.run(files, selection=Selection(files=("[id] (x)/b.test.js", "lib.js")))
    assert finished.outcomes == {"[id] (x)/b.test.js > a": "passed"}


def test_projects_that_run_the_same_file_have_their_own_ids(project):
    if project.name == "jest":
        projects = [{"displayName": name} for name in "xy"]
    else:
        projects = [{"test": {"name": name, "globals": True}} for name in "xy"]
    finished = project.run({"a.test.js": PASSES}, projects=projects)
    assert finished.outcomes == {"[x] a.test.js > a": "passed", "[y] a.test.js > a": "passed"}


def test_vitest_reports_an_unhandled_error_and_not_an_unused_snapshot(tmp_path):
    files = {
        "late.test.js": "test('a', () => new Promise((r) => { Promise.reject(Error()); setTimeout(r); }));",
        "unused.test.js": PASSES,
        "__snapshots__/unused.test.js.snap": "// Vitest Snapshot v1\n\nexports[`gone 1`] = `1`;\n",
    }
    finished = Project(tmp_path, "vitest").run(files)
    assert finished.report.load_errors.keys() == {"late.test.js"}
