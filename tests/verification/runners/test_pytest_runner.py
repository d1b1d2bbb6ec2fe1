"""pytest's results, read from the real program."""

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import ReportedTest, Selection
from otto.verification.evidence.runners.report_parts import ENDED_EARLY
from tests.support.running_checks import run_check, write_project

pytestmark = pytest.mark.slow

XDIST = ("-p", "xdist", "-n", "2")

PROJECT = {
    "tests/test_a.py": "def test_fails():\n    assert 1 + 1 == 3\n\ndef test_passes():\n    pass\n",
    "tests/test_b.py": "class TestB:\n    def test_passes(self):\n        pass\n",
}
OUTCOMES = {
    "tests/test_a.py::test_fails": "failed",
    "tests/test_a.py::test_passes": "passed",
    "tests/test_b.py::TestB::test_passes": "passed",
}


def run_pytest(root, files, *arguments, start="pytest", folder="", **options):
    return run_check(write_project(root, files), Check(start, arguments, folder, "pytest"), **options)


@pytest.mark.parametrize("arguments", [(), XDIST])
def test_each_kind_of_result_is_read(tmp_path, arguments):
    tests = """
import pytest

@pytest.fixture
def bad_setup():
    raise OSError("no database")

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("still open")

def test_setup(bad_setup): pass
def test_teardown(bad_teardown): pass
def test_skip(): pytest.skip("not here")

@pytest.mark.xfail
def test_xfail(): assert False

@pytest.mark.xfail
def test_xpass(): pass

@pytest.mark.xfail(strict=True)
def test_strict_xpass(): pass

@pytest.mark.parametrize("value", [1, __file__])
def test_value(value): assert value == 1

def test_parts(subtests):
    for number in (1, 2):
        with subtests.test(number=number):
            assert number == 1
"""
    run = run_pytest(tmp_path, {"test_x.py": tests}, *arguments)
    assert {name.removeprefix("test_x.py::"): outcome for name, outcome in run.outcomes.items()} == {
        "test_setup": "failed",
        "test_teardown": "failed",
        "test_skip": "skipped",
        "test_xfail": "skipped",
        "test_xpass": "skipped",
        "test_strict_xpass": "failed",
        "test_value[1]": "passed",
        "test_value[./test_x.py]": "failed",
        "test_parts": "failed",
        "test_parts (number=1)": "passed",
        "test_parts (number=2)": "failed",
    }
    assert run.report.load_errors == {}
    assert "no database" in run.report.tests["test_x.py::test_setup"].message
    assert "not here" in run.report.tests["test_x.py::test_skip"].message


def test_a_failure_has_its_file_and_its_error_even_without_a_traceback(tmp_path):
    run = run_pytest(tmp_path, PROJECT | {"pytest.ini": "[pytest]\naddopts = --tb=no\n"})
    test = run.report.tests["tests/test_a.py::test_fails"]
    assert (test.file, test.unit, run.exit_code) == ("tests/test_a.py", "tests/test_a.py", 1)
    assert "assert (1 + 1) == 3" in test.message


@pytest.mark.parametrize(
    ("folder", "arguments"), [("tests", ()), ("", ("--rootdir", "tests")), ("", ("-c", "/dev/null", "tests"))]
)
def test_ids_do_not_depend_on_the_folder_or_the_rootdir(tmp_path, folder, arguments):
    run = run_pytest(tmp_path, PROJECT, "-p", "no:cacheprovider", *arguments, folder=folder)
    assert run.outcomes == OUTCOMES


@pytest.mark.parametrize(
    "options",
    ["-x", "--maxfail=1", "--lf", "--sw", "--pdb", "-p no:junitxml -p no:cacheprovider", "-x -p xdist -n 1"],
)
def test_the_projects_own_options_do_not_shorten_the_run(tmp_path, options):
    files = PROJECT | {
        "pytest.ini": f"[pytest]\naddopts = {options}\n",
        ".pytest_cache/v/cache/lastfailed": '{"tests/test_a.py::test_fails": true}',
    }
    assert run_pytest(tmp_path, files).outcomes == OUTCOMES


def test_the_projects_own_junit_file_is_written_and_not_counted_again(tmp_path):
    write_project(tmp_path, PROJECT | {"pytest.ini": "[pytest]\naddopts = --junitxml=out.xml\n"})
    assert run_check(tmp_path, Check("sh -c pytest")).outcomes == OUTCOMES
    assert "test_fails" in (tmp_path / "out.xml").read_text()


def test_an_option_that_updates_snapshots_is_turned_off(tmp_path):
    files = {
        "pytest.ini": "[pytest]\naddopts = --snapshot-update\n",
        "conftest.py": (
            "def pytest_addoption(parser):\n"
            "    parser.addoption('--snapshot-update', action='store_true', dest='update_snapshots')\n"
        ),
        "test_x.py": "def test_x(pytestconfig):\n    assert pytestconfig.option.update_snapshots\n",
    }
    assert run_pytest(tmp_path, files).outcomes == {"test_x.py::test_x": "failed"}


@pytest.mark.parametrize("arguments", [(), XDIST])
def test_the_run_goes_on_past_a_file_that_fails_to_load(tmp_path, arguments):
    run = run_pytest(tmp_path, PROJECT | {"tests/test_0.py": "from os import nothing\n"}, *arguments)
    assert run.outcomes == OUTCOMES
    assert list(run.report.load_errors) == ["tests/test_0.py"]
    assert "cannot import name 'nothing'" in run.report.load_errors["tests/test_0.py"]


def test_named_tests_run_although_others_that_are_named_do_not_exist_or_load(tmp_path):
    named = ("tests/test_0.py::test_x", "tests/test_new.py", "tests/test_a.py::test_new")
    files = PROJECT | {"tests/test_0.py": "import nothing\n"}
    run = run_pytest(tmp_path, files, *named, "tests/test_a.py::test_passes", "tests/test_b.py::TestB")
    assert list(run.outcomes) == ["tests/test_a.py::test_passes", "tests/test_b.py::TestB::test_passes"]
    assert list(run.report.load_errors) == ["tests/test_0.py"]


@pytest.mark.parametrize("conftest", ["conftest.py", "tests/deep/conftest.py"])
def test_a_broken_conftest_is_a_load_error_of_every_file_without_results(tmp_path, conftest):
    run = run_pytest(tmp_path, PROJECT | {conftest: "import nothing\n"})
    assert list(run.report.load_errors) == [""]
    assert "No module named 'nothing'" in run.report.load_errors[""]


def test_a_filter_that_selects_nothing_gives_an_empty_report(tmp_path):
    run = run_pytest(tmp_path, PROJECT, "-k", "nothing")
    assert (run.outcomes, run.report.load_errors) == ({}, {})


@pytest.mark.parametrize(
    "ending", ["os._exit(0)", "os.kill(os.getpid(), 9)", "pytest.exit('bye', 0)", "raise KeyboardInterrupt"]
)
def test_the_test_during_which_a_run_ends_has_failed(tmp_path, ending):
    tests = f"import os, pytest\ndef test_1(): pass\ndef test_2(): {ending}\ndef test_3(): pass\n"
    run = run_pytest(tmp_path, {"test_x.py": tests})
    assert run.outcomes == {"test_x.py::test_1": "passed", "test_x.py::test_2": "failed"}
    assert run.report.load_errors == {"": ENDED_EARLY}


def test_a_run_that_ends_while_a_file_loads_names_that_file(tmp_path):
    run = run_pytest(tmp_path, PROJECT | {"tests/test_c.py": "import os\nos._exit(0)\n"})
    assert (run.outcomes, set(run.report.load_errors)) == ({}, {"", "tests/test_c.py"})


def test_a_crashed_xdist_worker_fails_its_test_and_the_rest_still_run(tmp_path):
    tests = "import os\ndef test_1(): os._exit(0)\ndef test_2(): pass\n"
    run = run_pytest(tmp_path, {"test_x.py": tests}, "-p", "xdist", "-n", "1")
    assert run.outcomes == {"test_x.py::test_1": "failed", "test_x.py::test_2": "passed"}


@pytest.mark.parametrize("arguments", [(), XDIST])
def test_a_pytest_that_a_test_starts_is_not_reported_or_changed(tmp_path, arguments):
    tests = """
import os, sys
import pytest

VARIABLES = dict(os.environ)

@pytest.mark.parametrize("how", ["runpytest_inprocess", "runpytest_subprocess"])
def test_outer(pytester, how):
    pytester.makepyfile("def test_1(): assert False\\ndef test_2(): pass")
    getattr(pytester, how)("-x").assert_outcomes(failed=1)

def test_environment():
    assert "scratch " not in VARIABLES.get("PYTHONPATH", "") + "".join(sys.path)
    assert "PYTEST_ADDOPTS" not in VARIABLES
"""
    run = run_pytest(tmp_path, {"test_x.py": tests}, "-p", "pytester", *arguments)
    assert list(run.outcomes.values()) == ["passed"] * 3, run.output


def test_a_test_that_fails_in_one_of_several_runs_has_failed(tmp_path):
    files = {"test_x.py": "import os\ndef test_x(): assert os.environ['OK']\n", **PROJECT}
    check = Check("OK= pytest test_x.py; OK=1 pytest test_x.py; pytest tests")
    assert run_check(write_project(tmp_path, files), check).outcomes == OUTCOMES | {
        "test_x.py::test_x": "failed"
    }


@pytest.mark.parametrize(
    "selection",
    [
        Selection(files=("tests/test_b.py", "tests/gone.py", "data.json")),
        Selection(
            tests=(ReportedTest("tests/test_b.py::TestB::test_passes", "failed", file="tests/test_b.py"),)
        ),
    ],
)
def test_a_selection_runs_only_its_files(tmp_path, selection):
    run = run_pytest(tmp_path, PROJECT, "tests", selection=selection)
    assert (list(run.outcomes), run.exit_code) == (["tests/test_b.py::TestB::test_passes"], 0)


def test_the_projects_own_python_path_and_sitecustomize_still_work(tmp_path):
    files = {
        "lib/sitecustomize.py": "import builtins\nbuiltins.ANSWER = 42\n",
        "test_x.py": "import os\ndef test_x(): assert ANSWER and os.environ['PYTHONPATH'].endswith('/lib')\n",
    }
    run = run_pytest(tmp_path, files, variables={"PYTHONPATH": str(tmp_path / "lib")})
    assert run.outcomes == {"test_x.py::test_x": "passed"}


def test_a_test_that_replaces_standard_functions_is_still_reported(tmp_path):
    tests = """
def test_x(monkeypatch):
    for name in ("os.getpid", "os.write", "json.dumps", "os.path.realpath"):
        monkeypatch.setattr(name, lambda *arguments: 1)
"""
    assert run_pytest(tmp_path, {"test_x.py": tests}).outcomes == {"test_x.py::test_x": "passed"}


def test_ids_with_an_address_or_a_temporary_path_are_the_same_in_two_copies(tmp_path):
    tests = """
import pytest, tempfile
@pytest.mark.parametrize("value", [repr(object()), tempfile.mktemp(), __file__, "/tmp/a", "/tmp/b"])
def test_x(value): pass
"""
    first, second = (run_pytest(tmp_path / name, {"test_x.py": tests}).outcomes for name in ("a", "b"))
    assert (first, len(first)) == (second, 5)
