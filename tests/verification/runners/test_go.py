"""The runner for `go test`, against the real program."""

import shutil

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import ReportedTest, Selection
from otto.verification.evidence.runners.go import GoRunner
from tests.support.running_checks import run_check, tree_of, write_project
from tests.support.toolchains import with_toolchains

pytestmark = pytest.mark.slow

CHECK = Check("go test", ("./...",), runner="go")


def source(body, *imports):
    names = "; ".join(f'"{name}"' for name in ("testing", *imports))
    return f"package p\nimport ({names})\n" + body.replace("\n        ", "\n")


PASSES = source("func TestA(t *testing.T) {}")


@pytest.fixture
def run(tmp_path):
    return lambda files, check=CHECK, selection=None: run_check(
        write_project(tmp_path / "my project", {"go.mod": "module m\ngo 1.20\n", **files}),
        check,
        selection,
        with_toolchains(),
    )


def test_each_test_has_its_outcome_and_a_broken_package_hides_nothing(run):
    body = """
        func TestPrints(t *testing.T) { fmt.Println("--- FAIL: TestPrinted (0.00s)") }
        func TestSkips(t *testing.T) { t.Skip("not here") }
        func TestTable(t *testing.T) {
            t.Run("same name", func(t *testing.T) {})
            t.Run("same name", func(t *testing.T) { t.Error("one is not two") })
        }"""
    broken = source("func TestB(t *testing.T) { Missing() }")
    finished = run({"a/a_test.go": source(body, "fmt"), "b/b_test.go": broken, "c/c.go": "package c"})
    assert finished.outcomes == {
        "m/a.TestPrints": "passed",
        "m/a.TestSkips": "skipped",
        "m/a.TestTable": "failed",
        "m/a.TestTable/same_name": "passed",
        "m/a.TestTable/same_name#01": "failed",
    }
    failed = finished.report.tests["m/a.TestTable/same_name#01"]
    assert (failed.unit, failed.file) == ("m/a", "a/a_test.go")
    assert "one is not two" in failed.message
    assert finished.report.load_errors.keys() == {"m/b"}
    assert "undefined: Missing" in finished.report.load_errors["m/b"]
    readable = GoRunner().readable_output(finished.output)
    assert "--- FAIL: TestTable" in readable
    assert "undefined: Missing" in readable
    assert '"Action"' not in readable
    assert "=== RUN" not in readable


@pytest.mark.parametrize("death", ["os.Exit(3)", "panic(os.Args)"])
def test_the_test_during_which_the_process_dies_has_failed(run, death):
    body = f"""
        func TestA(t *testing.T) {{}}
        func TestB(t *testing.T) {{ {death} }}
        func TestC(t *testing.T) {{}}"""
    finished = run({"a_test.go": source(body, "os")})
    assert finished.outcomes == {"m.TestA": "passed", "m.TestB": "failed"}
    assert finished.report.load_errors.keys() == {"m"}


def test_every_run_behind_make_is_read_and_goes_on_past_failures(run):
    files = {
        "Makefile": "test:\n\t-go test -failfast $$(go list ./...) >/dev/null\n\tgo -C other test\n",
        "a_test.go": source("func TestA(t *testing.T) { t.Fail() }\nfunc TestB(t *testing.T) {}"),
        "other/go.mod": "module other\n",
        "other/a_test.go": PASSES,
    }
    finished = run(files, Check("make test"))
    assert finished.outcomes == {"m.TestA": "failed", "m.TestB": "passed", "other.TestA": "passed"}
    assert finished.report.tests["other.TestA"].file == "other/a_test.go"


def test_results_never_come_from_the_cache(run):
    outputs = [run({"a_test.go": PASSES}, Check("go test ./...")).output for _ in range(2)]
    assert "TestA" in outputs[1]
    assert "(cached)" not in outputs[1]


def test_a_run_that_a_test_starts_is_left_out_and_unchanged(run):
    body = """func TestOuter(t *testing.T) {
        out, _ := exec.Command("go", "test", "./testdata").Output()
        if string(out[:2]) != "ok" { t.Fatal(string(out)) }
    }"""
    finished = run({"a_test.go": source(body, "os/exec"), "testdata/a_test.go": PASSES})
    assert finished.outcomes == {"m.TestOuter": "passed"}


def test_go_is_read_when_it_is_started_by_its_path(run):
    program = shutil.which("go", path=with_toolchains()["PATH"])
    assert run({"a_test.go": PASSES}, Check(f"{program} test", runner="go")).outcomes == {"m.TestA": "passed"}


def test_a_version_manager_that_searches_path_does_not_loop(tmp_path):
    manager = '#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed "s|${0%/*}:||") command -v go)" "$@"\n'
    write_project(tmp_path, {"go.mod": "module m\n", "a_test.go": PASSES, "shims/go": manager})
    variables = with_toolchains()
    variables["PATH"] = f"{tmp_path / 'shims'}:{variables['PATH']}"
    assert run_check(tmp_path, CHECK, variables=variables).outcomes == {"m.TestA": "passed"}


def test_a_broken_module_is_an_error_of_every_package(run):
    finished = run({"go.mod": "nonsense", "a_test.go": PASSES})
    assert "go.mod" in finished.report.load_errors[""]


def test_a_selection_runs_only_its_packages_and_tests(run):
    files = {"a/a_test.go": PASSES + "\nfunc TestAB(t *testing.T) {}", "b/b_test.go": PASSES}
    test = run(files).report.tests["m/a.TestA"]
    assert run(files, selection=Selection(tests=(test,))).outcomes.keys() == {"m/a.TestA"}
    assert run(files, selection=Selection(files=("a/a_test.go",))).outcomes.keys() == {
        "m/a.TestA",
        "m/a.TestAB",
    }


def test_a_selected_test_whose_file_is_unknown_is_still_run(run):
    selection = Selection(tests=(ReportedTest("m/b", "failed", "m/b", "m.b"),), files=("a/a_test.go",))
    assert "m/b.TestA" in run({"a/a_test.go": PASSES, "b/b_test.go": PASSES}, selection=selection).outcomes


def test_the_command_of_a_workspace_covers_each_module(run, tmp_path):
    files = {"go.work": "go 1.20\nuse (\n\t.\n\t./b // second\n)\n", "b/go.mod": "module b\ngo 1.20\n"}
    files |= {"a_test.go": PASSES, "b/b_test.go": PASSES}
    command = GoRunner().project_command(tree_of(write_project(tmp_path / "copy", files)), "")
    assert run(files, Check(command)).outcomes == {"m.TestA": "passed", "b.TestA": "passed"}
