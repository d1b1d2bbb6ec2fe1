"""Results from behind each launcher, read from the real programs."""

import os
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.runners.registry import RUNNERS, runner_named
from tests.support import needs
from tests.support.running_checks import run_check, tree_of, write_project

pytestmark = pytest.mark.slow

PYTHON = shlex.quote(sys.executable)
PROJECT = {
    "src/calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": (
        "import os, unittest\nfrom calc import add\n"
        "class Calc(unittest.TestCase):\n"
        "    def test_add(self): self.assertEqual(add(2, 3), 5)\n"
        "    def test_zero(self): self.assertEqual(add(0, 0), 0)\n"
    ),
}
OUTCOMES = {"tests/test_calc.py::Calc::test_add": "failed", "tests/test_calc.py::Calc::test_zero": "passed"}

JAVA_PROJECT = {
    "src/test/java/calc/CalcTest.java": """package calc;
public class CalcTest {
    @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, 2 - 3); }
    @org.junit.Test public void keepsZero() {}
    @org.junit.Test @org.junit.Ignore public void divides() {}
}
"""
}
JAVA_OUTCOMES = {
    "calc.CalcTest::adds": "failed",
    "calc.CalcTest::keepsZero": "passed",
    "calc.CalcTest::divides": "skipped",
}
DEBIAN_MAVEN_FOLDER = Path("/usr/share/maven-repo")


def with_launchers():
    """Variables that put just, pnpm, Yarn, Bats and Gradle on the path, after this test's Python."""
    folders = (
        sysconfig.get_path("scripts"),
        f"{needs.variable('OTTO_TEST_LAUNCHERS')}/bin",
        os.environ["PATH"],
    )
    return {"PATH": os.pathsep.join(folders)}


def run_command(root, files, command, variables=None):
    """Run a command through the runner that recognises it."""
    words = command.split()
    runner, length = next((runner, length) for runner in RUNNERS if (length := runner.start_length(words)))
    check = Check(" ".join(words[:length]), tuple(words[length:]), runner=runner.name)
    return run_check(write_project(root, files), check, variables=variables)


@pytest.mark.parametrize(
    "recipe",
    [
        "pytest -x -o pythonpath=src",
        "PYTHONPATH=src pytest -x",
        "cd tests && PYTHONPATH=../src python -m pytest",
        "PYTHONPATH=src python3 -m unittest discover -f -s tests",
        # A path avoids Otto's wrappers, so these results come from JUnit XML.
        f"PYTHONPATH=src {PYTHON} -m pytest",
        f"cd tests && PYTHONPATH=../src {PYTHON} -m pytest",
    ],
)
def test_make_gives_the_results_of_the_runner_that_it_starts(tmp_path, recipe):
    needs.program("make")
    run = run_command(tmp_path, PROJECT | {"Makefile": f"test:\n\t{recipe}\n"}, "make test")
    assert (run.outcomes, run.report.load_errors, run.exit_code) == (OUTCOMES, {}, 2)
    assert "-1 != 5" in run.report.tests["tests/test_calc.py::Calc::test_add"].message


def test_make_goes_on_to_other_targets_after_one_fails(tmp_path):
    needs.program("make")
    makefile = "test: lint unit\nlint:\n\tfalse\nunit:\n\tPYTHONPATH=src pytest\n"
    assert run_command(tmp_path, PROJECT | {"Makefile": makefile}, "make test").outcomes == OUTCOMES


def test_pytest_without_hooks_still_goes_on_past_a_file_that_fails_to_load(tmp_path):
    write_project(tmp_path, PROJECT | {"tests/test_0.py": "import nothing\n"})
    run = run_check(tmp_path, Check("python -I -m pytest", ("-o", "pythonpath=src"), runner="pytest"))
    assert (run.outcomes, list(run.report.load_errors)) == (OUTCOMES, ["tests/test_0.py"])


def test_two_runs_of_pytest_without_hooks_give_no_report_rather_than_half_of_one(tmp_path):
    start = "python -I -m pytest -q -o pythonpath=src"
    run = run_check(write_project(tmp_path, PROJECT), Check(f"{start} -k add; {start} -k zero"))
    assert run.report is None


def test_pytest_without_hooks_that_stops_at_a_failure_is_not_complete(tmp_path):
    run = run_check(write_project(tmp_path, PROJECT), Check("python -I -m pytest -qx -o pythonpath=src"))
    assert (list(run.outcomes.values()), list(run.report.load_errors)) == (["failed"], [""])


def test_a_python_path_in_the_command_keeps_the_hooks(tmp_path):
    check = Check(f"PYTHONPATH='src' {PYTHON} -m unittest", ("discover", "tests"), runner="unittest")
    assert run_check(write_project(tmp_path, PROJECT), check).outcomes == OUTCOMES


def test_uv_run_gives_the_results_of_pytest(tmp_path):
    check = Check("PYTHONPATH=src uv run --offline --no-project --no-cache pytest", runner="pytest")
    assert run_check(write_project(tmp_path, PROJECT), check).outcomes == OUTCOMES


@pytest.mark.parametrize(
    "command", ["npm test", "npm run test:unit -- -u", "pnpm test", "yarn test", "just test"]
)
def test_a_script_gives_the_results_of_the_runner_that_it_starts(tmp_path, command):
    script = "PYTHONPATH=src pytest"
    files = {
        "package.json": f'{{"scripts": {{"test": "{script}", "test:unit": "{script}"}}}}',
        "justfile": f"test:\n    {script}\n",
    }
    variables = with_launchers() | {"YARN_ENABLE_NETWORK": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
    variables |= {"YARN_ENABLE_TELEMETRY": "0", "YARN_GLOBAL_FOLDER": str(tmp_path / ".yarn")}
    if command == "yarn test":
        run_check(write_project(tmp_path, files), Check("yarn install"), variables=variables)
    run = run_command(tmp_path, PROJECT | files, command, variables)
    assert (run.outcomes, run.exit_code) == (OUTCOMES, 1)


def test_tox_gives_results_although_it_chooses_the_variables(tmp_path):
    settings = f"""
[testenv]
skip_install = true
passenv = PYTEST_DISABLE_PLUGIN_AUTOLOAD
setenv =
    PYTHONPATH = src
allowlist_externals = *
commands = {PYTHON} -m pytest -x
"""
    variables = {"VIRTUALENV_NO_SEED": "1", "VIRTUALENV_OVERRIDE_APP_DATA": str(tmp_path / ".data")}
    # Under CI, tox lists the packages with pip, which this empty environment lacks.
    command = "tox -e py --no-list-dependencies"
    run = run_command(tmp_path, PROJECT | {"tox.ini": settings}, command, variables)
    assert (run.outcomes, run.exit_code) == (OUTCOMES, 1)


def test_nox_gives_results_although_it_chooses_the_variables(tmp_path):
    sessions = f"""
import nox
@nox.session(python=False)
def tests(session):
    words = "-m unittest discover tests".split()
    session.run({sys.executable!r}, *words, env={{"PYTHONPATH": "src"}}, include_outer_env=False)
"""
    run = run_command(tmp_path, PROJECT | {"noxfile.py": sessions}, "nox -s tests")
    assert (run.outcomes, run.exit_code) == (OUTCOMES, 1)


def test_maven_gives_the_results_in_surefires_files(tmp_path):
    needs.program("mvn")
    plugins = ""
    for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        jars = sorted(DEBIAN_MAVEN_FOLDER.glob(f"org/apache/maven/plugins/{name}/*/*.jar"))
        if not jars:
            needs.missing(f"Debian's {name} is not installed")
        version = max((jar.parent.name for jar in jars), key=lambda text: [*map(int, text.split("."))])
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"
    pom = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
<properties>
<maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
</properties>
<dependencies>
<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies>
<build><plugins>{plugins}</plugins></build></project>"""
    # Maven writes in its repository, so it gets a copy. Some of its links lead nowhere.
    with suppress(shutil.Error):
        shutil.copytree(DEBIAN_MAVEN_FOLDER, tmp_path / "repository")
    command = "mvn -q -o -Dmaven.repo.local=../repository test"
    run = run_command(tmp_path / "project", JAVA_PROJECT | {"pom.xml": pom}, command)
    assert (run.outcomes, run.exit_code) == (JAVA_OUTCOMES, 1)
    assert "expected:<5> but was:<-1>" in run.report.tests["calc.CalcTest::adds"].message


def test_gradle_gives_results_even_when_nothing_has_changed(tmp_path):
    jars = ("/usr/share/java/junit4.jar", "/usr/share/java/hamcrest.jar")
    if not all(Path(jar).exists() for jar in jars):
        needs.missing("Debian's junit4 is not installed")
    build = f"plugins {{ id 'java' }}\ndependencies {{ testImplementation files{jars} }}\n"
    root = write_project(tmp_path / "project", JAVA_PROJECT | {"build.gradle": build})
    command = f"{runner_named('gradle').project_command(tree_of(root), '')} --offline --tests '*Zero'"
    variables = with_launchers() | {"GRADLE_USER_HOME": str(tmp_path / "home")}
    for _ in range(2):
        assert run_command(root, {}, command, variables).outcomes == {"calc.CalcTest::keepsZero": "passed"}


def test_bats_gives_the_results_in_its_output(tmp_path):
    tests = (
        '@test "adds" {\n  [ 1 = 2 ]\n}\n@test "echoes" {\n  true\n}\n@test "later" {\n  skip "no time"\n}\n'
    )
    run = run_command(tmp_path, {"calc.bats": tests}, "bats calc.bats", with_launchers())
    assert (run.outcomes, run.exit_code) == ({"adds": "failed", "echoes": "passed", "later": "skipped"}, 1)
    assert "[ 1 = 2 ]" in run.report.tests["adds"].message


def test_prove_gives_the_results_of_each_file(tmp_path):
    needs.program("prove")
    files = {
        "t/a.t": "use Test::More; is(1, 2, 'adds'); subtest parts => sub { ok(1); done_testing };"
        "done_testing;",
        "t/b.t": "use Test::More tests => 2; ok(1, 'adds'); die 'no database';",
    }
    run = run_command(tmp_path, files, "prove -q")
    assert run.outcomes == {"t/a.t::adds": "failed", "t/a.t::parts": "passed", "t/b.t::adds": "passed"}
    assert list(run.report.load_errors) == ["t/b.t"]
