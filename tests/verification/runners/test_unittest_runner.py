"""unittest's results, read from the real program."""

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.report_parts import ENDED_EARLY
from tests.support.running_checks import run_check, write_project

pytestmark = pytest.mark.slow


def case(body):
    return f"import os, subprocess, sys, unittest\nclass Case(unittest.TestCase):\n{body}\n"


PROJECT = {
    "tests/__init__.py": "",
    "tests/test_a.py": case("  def test_fails(self): self.assertEqual(1, 2)\n  def test_passes(self): pass"),
    "tests/test_b.py": case("  def test_passes(self): pass"),
}
OUTCOMES = {
    "tests/test_a.py::Case::test_fails": "failed",
    "tests/test_a.py::Case::test_passes": "passed",
    "tests/test_b.py::Case::test_passes": "passed",
}


def run_unittest(root, files, *arguments, folder="", **options):
    check = Check("python -m unittest", arguments, folder, "unittest")
    return run_check(write_project(root, files), check, **options)


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        ("", ()),
        ("", ("-f", "-b")),
        ("", ("discover", "-s", "tests")),
        ("", ("tests.test_a", "tests/test_b.py")),
        ("tests", ()),
    ],
)
def test_every_way_of_starting_gives_the_same_results(tmp_path, folder, arguments):
    run = run_unittest(tmp_path, PROJECT, *arguments, folder=folder)
    assert (run.outcomes, run.report.load_errors, run.exit_code) == (OUTCOMES, {}, 1)
    assert "AssertionError: 1 != 2" in run.report.tests["tests/test_a.py::Case::test_fails"].message


def test_pytest_gives_the_same_tests_the_same_ids(tmp_path):
    assert run_check(write_project(tmp_path, PROJECT), Check("pytest", runner="pytest")).outcomes == OUTCOMES


def test_a_file_that_is_run_as_a_script_is_reported(tmp_path):
    write_project(tmp_path, {"check.py": case("  def test_x(self): pass") + "unittest.main()\n"})
    assert run_check(tmp_path, Check("python check.py")).outcomes == {"check.py::Case::test_x": "passed"}


def test_each_kind_of_result_is_read(tmp_path):
    tests = case("""
  def test_error(self): raise OSError
  @unittest.skip("later")
  def test_skip(self): pass
  @unittest.expectedFailure
  def test_expected(self): self.fail()
  @unittest.expectedFailure
  def test_unexpected(self): pass
  def test_parts(self):
    for value in (1, object()):
      with self.subTest(value=value): self.assertEqual(value, 1)
  def test_passing_parts(self):
    with self.subTest(value=os.urandom(4)): pass
class NoDatabase(unittest.TestCase):
  @classmethod
  def setUpClass(cls): raise OSError("no database")
  def test_query(self): pass
class Elsewhere(unittest.TestCase):
  @classmethod
  def setUpClass(cls): raise unittest.SkipTest("not here")
  def test_query(self): pass
def double(number):
  '''
  >>> double(2)
  4
  '''
  return number * 2
def load_tests(loader, tests, pattern):
  import doctest
  tests.addTests(doctest.DocTestSuite(__name__))
  return tests
""")
    run = run_unittest(tmp_path, {"test_x.py": tests})
    assert {name.removeprefix("test_x.py::"): outcome for name, outcome in run.outcomes.items()} == {
        "Case::test_error": "failed",
        "Case::test_skip": "skipped",
        "Case::test_expected": "skipped",
        "Case::test_unexpected": "failed",
        "Case::test_passing_parts": "passed",
        "Case::test_parts": "failed",
        "Case::test_parts (value=1)": "passed",
        "Case::test_parts (value=<object object at 0x>)": "failed",
        "NoDatabase::test_query": "failed",
        "Elsewhere::test_query": "skipped",
        "test_x.double": "passed",
    }
    assert run.report.tests["test_x.py::Case::test_parts (value=1)"].parent == "test_x.py::Case::test_parts"


@pytest.mark.parametrize("text", ["import nothing", "def (", "1 / 0"])
@pytest.mark.parametrize("arguments", [(), ("tests.test_0.Case", "tests.test_a", "tests.test_b")])
def test_the_run_goes_on_past_a_file_that_fails_to_load(tmp_path, text, arguments):
    run = run_unittest(tmp_path, PROJECT | {"tests/test_0.py": text}, *arguments)
    assert (run.outcomes, list(run.report.load_errors)) == (OUTCOMES, ["tests/test_0.py"])


@pytest.mark.parametrize("arguments", [(), ("tests.test_a",), ("discover", "-s", "tests", "-t", ".")])
def test_a_broken_package_is_a_load_error(tmp_path, arguments):
    run = run_unittest(tmp_path, PROJECT | {"tests/__init__.py": "import nothing"}, *arguments)
    assert run.outcomes == {}
    assert ["No module named 'nothing'" in error for error in run.report.load_errors.values()] == [True]


@pytest.mark.parametrize("name", ["tests.test_new", "tests.test_a.Case.test_new"])
def test_a_named_test_that_does_not_exist_is_no_load_error(tmp_path, name):
    run = run_unittest(tmp_path, PROJECT, name)
    assert (run.outcomes, run.report.load_errors, run.exit_code) == ({}, {}, 1)


@pytest.mark.parametrize("ending", ["os._exit(0)", "raise KeyboardInterrupt"])
def test_the_test_during_which_a_run_ends_has_failed(tmp_path, ending):
    run = run_unittest(
        tmp_path, {"test_x.py": case(f"  def test_1(self): {ending}\n  def test_2(self): pass")}
    )
    assert (run.outcomes, list(run.report.load_errors)) == ({"test_x.py::Case::test_1": "failed"}, [""])


def test_a_run_that_ends_while_a_file_loads_is_not_complete(tmp_path):
    run = run_unittest(tmp_path, {"test_x.py": "import os\nos._exit(0)"})
    assert run.report.load_errors == {"": ENDED_EARLY}


def test_a_run_that_a_test_starts_is_not_reported(tmp_path):
    outer = case("""
  variables = dict(os.environ)
  def test_child(self):
    assert subprocess.call([sys.executable, "-m", "unittest", "tests.test_a"], env=self.variables) == 1
  def test_inline(self):
    self.assertEqual(unittest.main("tests.test_a", argv=["x", "-f"], exit=False).result.testsRun, 1)
""")
    run = run_unittest(tmp_path, PROJECT | {"outer.py": outer}, "outer")
    assert run.outcomes == {"outer.py::Case::test_child": "passed", "outer.py::Case::test_inline": "passed"}


def test_a_selection_runs_only_its_files(tmp_path):
    run = run_unittest(tmp_path, PROJECT, selection=Selection(files=("tests/test_b.py",)))
    assert (list(run.outcomes), run.exit_code) == (["tests/test_b.py::Case::test_passes"], 0)


def test_a_projects_own_module_named_unittest_can_be_imported(tmp_path):
    run = run_check(
        write_project(tmp_path, {"unittest.py": "print('mine')"}), Check("python -c 'import unittest'")
    )
    assert (run.report, run.output, run.exit_code) == (None, "mine\n", 0)
