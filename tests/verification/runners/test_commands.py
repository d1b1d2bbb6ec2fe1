"""Recognising the commands of Python's runners and of launchers, and finding them in a project's files."""

import pytest

from otto.verification.evidence.runners.registry import RUNNERS, runner_named
from tests.support.running_checks import tree_of, write_project

PLAIN_TEST = "def test_a(): pass\n"
UNIT_TEST = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
SCRIPTS = '{"scripts": {"test": "jest"}}'


def recognised(command):
    """The runner of a command, the words that start it, and its arguments."""
    words = command.split()
    found = [(runner, length) for runner in RUNNERS if (length := runner.start_length(words))]
    assert len(found) <= 1
    return next(((runner, words[:length], words[length:]) for runner, length in found), None)


@pytest.mark.parametrize(
    ("command", "name", "essential", "whole_suite"),
    [
        ("pytest -xvs --tb short -rA tests/a.py::b", "pytest", "pytest tests/a.py::b", "pytest"),
        (".venv/bin/pytest -k add -n4 --lf", "pytest", ".venv/bin/pytest -k add -n4", ".venv/bin/pytest -n4"),
        ("pytest --db pg --slow tests -m x", "pytest", None, "pytest --db pg --slow"),
        ("pytest --snapshot-update --maxfail 1", "pytest", "pytest", "pytest"),
        ("python3.12 -W error -m pytest a.py", "pytest", None, "python3.12 -W error -m pytest"),
        ("python -m coverage run -m pytest", "pytest", None, None),
        ("python -m unittest -v a.B", "unittest", "python -m unittest a.B", "python -m unittest"),
        ("python -m unittest discover -s t -k a", "unittest", None, "python -m unittest discover -s t"),
        ("make -s -i -j 4 -C lib clean test V=1", "make", "make -j 4 -C lib clean test V=1", None),
        ("make check", "make", None, None),
        ("just test-unit tests/a.py", "just", None, None),
        ("npm test -- -u --watch --bail 1", "npm", "npm test", None),
        ("npm test -- a.js -t adds --watchAll=false", "npm", None, "npm test -- --watchAll=false"),
        ("npm --prefix web run test:unit -- a.js", "npm", None, "npm --prefix web run test:unit"),
        ("npm test -w web --silent", "npm", "npm test -w web", None),
        ("pnpm -r --filter web test", "npm", None, None),
        ("yarn workspace web test", "npm", None, None),
        ("bun run test", "npm", None, None),
        ("tox", "tox", None, None),
        (
            "python -m tox run -e py311-django,3.12 -- -k a",
            "tox",
            None,
            "python -m tox run -e py311-django,3.12",
        ),
        ("nox -s tests-3.11", "nox", None, None),
        ("./mvnw -q clean test -Dtest=A", "maven", "./mvnw clean test -Dtest=A", "./mvnw clean test"),
        (
            "./gradlew :app:test --tests A -i",
            "gradle",
            "./gradlew :app:test --tests A",
            "./gradlew :app:test",
        ),
        ("prove -v -l t", "prove", "prove -l t", None),
        ("python manage.py test --failfast", "other", "python manage.py test", None),
        ("dotnet test", "other", None, None),
        ("rspec spec/a_spec.rb", "other", None, None),
    ],
)
def test_a_test_command_is_recognised_and_reduced(command, name, essential, whole_suite):
    """None means that a step changes nothing."""
    runner, start, arguments = recognised(command)
    assert runner.name == name
    assert " ".join(start + runner.essential_arguments(arguments)) == (essential or command)
    assert " ".join(start + runner.whole_suite_arguments(arguments)) == (whole_suite or essential or command)


@pytest.mark.parametrize(
    "command",
    [
        *("", "pytest --version", "pytest --co -q", "python -m pip install pytest", "python a.py -m pytest"),
        *("python", "python -c pytest", "python -m unittest -h", "coverage report", "python test"),
        *("make", "make -n test", "make test deploy", "make test-release", "make clean-test", "make clean"),
        *("just", "just test deploy", "just --show test", "npm install test", "npm run build"),
        *(
            "npm run test:watch",
            "npm publish test",
            "yarn add test",
            "yarn check",
            "npm run",
            "yarn workspace",
        ),
        *("tox -e release", "tox -e lint", "tox -l", "tox config", "nox -s tests publish", "nox -t release"),
        *("mvn deploy", "mvn verify -DskipTests", "gradle test publish", "gradle build", "dotnet build"),
    ],
)
def test_a_command_that_runs_no_test_or_does_more_is_not_recognised(command):
    assert recognised(command) is None


@pytest.mark.parametrize(
    ("name", "files", "command"),
    [
        ("pytest", {"app/test_a.py": PLAIN_TEST}, "python3 -m pytest"),
        ("pytest", {"app/test_a.py": UNIT_TEST}, ""),
        ("pytest", {"app/test_a.py": UNIT_TEST, "app/tox.ini": "[pytest]"}, "python3 -m pytest"),
        ("pytest", {"app/pytest.ini": "", "test_a.py": PLAIN_TEST}, ""),
        ("pytest", {"app/test_a.py": PLAIN_TEST, "uv.lock": ""}, "uv run python -m pytest"),
        ("pytest", {"app/test_a.py": PLAIN_TEST, "app/poetry.lock": ""}, "poetry run python -m pytest"),
        ("pytest", {"app/test_a.py": PLAIN_TEST, ".venv/bin/python": ""}, "../.venv/bin/python -m pytest"),
        ("unittest", {"app/test_a.py": PLAIN_TEST}, ""),
        ("unittest", {"app/tests/test_a.py": UNIT_TEST}, "python3 -m unittest discover -s tests"),
        ("unittest", {"app/tests/test_a.py": UNIT_TEST, "app/tests/__init__.py": ""}, "python3 -m unittest"),
        ("unittest", {"app/tests.py": UNIT_TEST, "app/manage.py": "import django"}, ""),
        ("other", {"app/tests.py": UNIT_TEST, "app/manage.py": "import django"}, "python3 manage.py test"),
        ("make", {"app/Makefile": "\ufeff.PHONY: test\r\nall check: a.o\r\n"}, "make check"),
        ("make", {"app/Makefile": "test := 1\ntests ::= 2\n"}, ""),
        ("just", {"app/justfile": "test *args: build\n    pytest"}, "just test"),
        ("just", {"app/justfile": "test file:\n    pytest"}, ""),
        ("npm", {"app/package.json": SCRIPTS}, "npm test"),
        ("npm", {"app/package.json": SCRIPTS, "pnpm-lock.yaml": ""}, "pnpm test"),
        (
            "npm",
            {"app/package.json": '{"packageManager": "bun@1", "scripts": {"test": "a"}}'},
            "bun run test",
        ),
        ("npm", {"app/package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, ""),
        ("npm", {"app/package.json": "[1]"}, ""),
        ("tox", {"app/tox.ini": "[testenv]"}, "tox -e py"),
        ("tox", {"app/tox.ini": "[testenv]", "app/test_a.py": PLAIN_TEST}, ""),
        ("nox", {"app/noxfile.py": "def tests(session): pass"}, "nox -s tests"),
        ("maven", {"app/pom.xml": "", "app/mvnw": ""}, "./mvnw test"),
        ("maven", {"pom.xml": ""}, ""),
        ("gradle", {"app/build.gradle.kts": ""}, "gradle test"),
    ],
)
def test_a_projects_files_give_its_command(tmp_path, name, files, command):
    assert runner_named(name).project_command(tree_of(write_project(tmp_path, files)), "app") == command
