"""Which commands Otto takes for a project's tests."""

import json

import pytest

from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.finding.project_folders import MAX_TEST_COMMANDS
from otto.verification.evidence.finding.project_tests import find_project_tests
from tests.execution.processes import posix_only
from tests.support.projects import under
from tests.support.running_checks import write_project
from tests.support.trees import ROOT, tree_with

pytestmark = posix_only

PYTEST = {"pyproject.toml": "", "calc.py": "", "tests/test_calc.py": "def test_add(): ...\n"}
UNITTEST = {"tests/test_calc.py": "import unittest\nclass T(unittest.TestCase): ...\n"}
CRATE = {"Cargo.toml": '[package]\nname = "calc"\n', "src/lib.rs": ""}
GO = {"go.mod": "module calc\n", "calc_test.go": ""}


def package(script, **fields):
    return {"package.json": json.dumps({"scripts": {"test": script}, **fields})}


def makefile(*recipe):
    return {"Makefile": "test:\n" + "".join(f"\t{line}\n" for line in recipe)}


def chosen(files, *, ran=(), saved=(), changed=(), corrected=None, root=ROOT):
    ran_checks = [check for line in ran for check in checks_in(line, root)]
    tree = tree_with(files, root)
    checks = find_project_tests(tree, corrected=corrected, saved=saved, ran=ran_checks, changed=changed)
    return [check.description for check in checks]


PROJECTS = {
    "pytest": (PYTEST, ["python3 -m pytest"]),
    "uv": (PYTEST | {"uv.lock": ""}, ["uv run python -m pytest"]),
    "poetry": (PYTEST | {"poetry.lock": ""}, ["poetry run python -m pytest"]),
    "unittest": (UNITTEST, ["python3 -m unittest discover -s tests"]),
    "django": (UNITTEST | {"manage.py": "import django"}, ["python3 manage.py test"]),
    "tox alone": ({"tox.ini": "[testenv]\ncommands = python run.py\n"}, ["tox -e py"]),
    "tox beside pytest": (PYTEST | {"tox.ini": "[testenv]\n"}, ["python3 -m pytest"]),
    "npm": (package("tsc && jest", jest={}), ["npm test"]),
    "yarn": (package("ava") | {"yarn.lock": ""}, ["yarn test"]),
    "a script that only starts vitest": (
        package("pnpm vitest run", devDependencies={"vitest": "3"}),
        ["npx --no-install vitest run"],
    ),
    "the script of npm init": (package('echo "Error: no test specified" && exit 1'), []),
    "go": (GO, ["go test ./..."]),
    "cargo": (CRATE, ["cargo test"]),
    "maven": ({"pom.xml": "<project/>", "mvnw": ""}, ["./mvnw test"]),
    **{
        f"a {name} that only starts pytest": (PYTEST | {name: "test:\n    pytest\n"}, ["python3 -m pytest"])
        for name in ("justfile", "Justfile", ".justfile")
    },
    "make alone": (makefile("./run"), ["make test"]),
    "make that only starts pytest": (PYTEST | makefile("@pytest -q tests/"), ["python3 -m pytest"]),
    "make and a package under src": (
        PYTEST | {"src/shop/__init__.py": ""} | makefile("python -m pytest tests"),
        ["PYTHONPATH=src python3 -m pytest"],
    ),
    "make that leaves tests out": (PYTEST | makefile("pytest -m 'not live'"), ["make test"]),
    "make that sets a variable": (PYTEST | makefile("MODE=test pytest"), ["make test"]),
    "make that names the environment": (PYTEST | makefile("pipenv run pytest"), ["make test"]),
    "make with two suites": (PYTEST | GO | makefile("pytest", "go test ./..."), ["make test"]),
    "two languages": (PYTEST | GO, ["python3 -m pytest", "go test ./..."]),
    "no tests": ({"README.md": "", "calc.py": "", "go.mod": "", "Makefile": "all:\n"}, []),
    "samples and vendored code": (under("tests/data", CRATE) | under("vendor/a", GO), []),
}


@pytest.mark.parametrize(("files", "commands"), PROJECTS.values(), ids=PROJECTS)
@pytest.mark.parametrize("is_from_windows", [False, True], ids=["plain", "BOM and CRLF"])
def test_a_projects_own_files_give_its_tests(files, commands, is_from_windows):
    if is_from_windows:
        files = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}
    assert chosen(files) == commands


@pytest.mark.parametrize("content", ["{", "[]", '{"scripts": 1}', "[" * 5000, b"\xff\xfe\0", "workspace = 1"])
def test_a_broken_project_file_hides_no_other_tests(content):
    broken = dict.fromkeys(["package.json", "pyproject.toml", "Makefile", "tox.ini", "Cargo.toml"], content)
    assert chosen(PYTEST | broken) == ["python3 -m pytest", "cargo test"]


def test_an_environment_in_the_project_is_preferred_to_a_wrapper(tmp_path):
    write_project(tmp_path, {".venv/bin/python": ""})
    assert chosen(PYTEST | {"uv.lock": ""}, root=tmp_path) == [".venv/bin/python -m pytest"]


@pytest.mark.parametrize(
    ("files", "ran", "commands"),
    [
        (PYTEST, ["timeout 9 uv run pytest -x tests/test_calc.py -k add | tail"], ["uv run pytest"]),
        (PYTEST, ["pytest", "PYTHONPATH=. pytest"], ["PYTHONPATH=. pytest"]),
        (PYTEST, ["PYTEST_ADDOPTS='-k add' pytest"], ["pytest"]),
        (PYTEST, ["python check.py", "ruff check ."], ["python3 -m pytest"]),
        (PYTEST, ["cd tests && pytest"], ["cd tests && pytest"]),
        (PYTEST | makefile("pytest"), ["make test"], ["make test"]),
        (PYTEST | {"Makefile": "test-unit:\n\tpytest -m unit\n"}, ["make test-unit"], ["python3 -m pytest"]),
        (PYTEST, ["pytest -o testpaths=a"], ["pytest -o testpaths=a", "python3 -m pytest"]),
        (PYTEST, ["pytest -o addopts="], ["pytest -o addopts="]),
        (PYTEST, ["uv run --directory a pytest"], ["uv run --directory a pytest", "python3 -m pytest"]),
        (GO, ["go test -short ./..."], ["go test ./... -short", "go test ./..."]),
        (CRATE, ["cargo test --workspace"], ["cargo test --workspace"]),
        (package("ava"), ["pnpm --filter a test"], ["pnpm --filter a test", "npm test"]),
        (UNITTEST, ["pytest"], ["pytest"]),
        (UNITTEST, ["python -m unittest tests.test_calc"], ["python -m unittest discover -s tests"]),
        (UNITTEST, ["python -m unittest discover tests"], ["python -m unittest discover -s tests"]),
        (
            UNITTEST,
            ["python -m unittest discover -s tests/a"],
            ["python -m unittest discover -s tests/a", "python3 -m unittest discover -s tests"],
        ),
        (package("mocha"), ["npx mocha test/a.js"], ["npm test"]),
        (
            UNITTEST,
            ["python -m unittest discover -s tests -p test_calc.py"],
            ["python -m unittest discover -s tests -p test_calc.py", "python3 -m unittest discover -s tests"],
        ),
        (GO, ["go test -race -run TestAdd ."], ["go test ./... -race"]),
        (GO | {"a/a_test.go": ""}, ["cd a && go test"], ["cd a && go test ./...", "go test ./..."]),
        (CRATE, ["cargo test --lib adds"], ["cargo test"]),
        (package("jest", jest={}), ["npm test -- calc.test.js"], ["npm test"]),
    ],
)
def test_the_workers_command_is_widened_to_the_whole_suite(files, ran, commands):
    assert chosen(files, ran=ran) == commands


def test_a_saved_check_comes_before_the_workers_command_and_a_correction_before_both():
    given = {"saved": ["ruff check", "pytest -m unit"], "ran": ["uv run pytest"]}
    assert chosen(PYTEST, **given) == ["pytest -m unit"]
    assert chosen(PYTEST, **given, corrected=["tox"]) == ["tox"]
    assert chosen(PYTEST, **given, corrected=[]) == []


MONOREPO = under("api", PYTEST) | under("web", package("ava")) | {"README.md": ""}
WORKSPACE = {"Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n'} | under("a", CRATE) | under("b", CRATE)


@pytest.mark.parametrize(
    ("files", "changed", "commands"),
    [
        (MONOREPO, ["web/src/a.js"], ["cd web && npm test"]),
        (MONOREPO, ["api/calc.py"], ["cd api && python3 -m pytest"]),
        (MONOREPO, ["api/calc.py", "web/a.js"], ["cd api && python3 -m pytest", "cd web && npm test"]),
        (WORKSPACE, ["a/src/lib.rs"], ["cargo test"]),
        (
            {"go.work": "use (\n\t./a\n\t./b\n)\n"} | under("a", GO) | under("b", GO),
            ["a/calc.go"],
            ["go test ./a/... ./b/..."],
        ),
        ({"pom.xml": "<modules>", "a/pom.xml": ""}, ["a/src/A.java"], ["mvn test"]),
        (
            under("web", package("ava")) | under("api", GO),
            [],
            ["cd api && go test ./...", "cd web && npm test"],
        ),
    ],
)
def test_in_a_monorepo_the_changed_projects_are_tested(files, changed, commands):
    assert sorted(chosen(files, changed=changed)) == commands


def python_project(name, *lines):
    return PYTEST | {"pyproject.toml": "\n".join(["[project]", f'name = "{name}"', *lines, ""])}


CALC = python_project("my_calc", 'authors = [{name = "shop"}]')
DEPENDENTS = {
    "a requirement": (CALC, python_project("shop", 'dependencies = ["My.Calc[fast] >= 1"]')),
    "poetry": (
        PYTEST | {"pyproject.toml": '[tool.poetry]\nname = "my-calc"\n'},
        python_project("shop", "[tool.poetry.dependencies]", 'my-calc = "^1"'),
    ),
    "setup.py": (
        PYTEST | {"setup.py": 'setup(name="my-calc")'},
        PYTEST | {"setup.cfg": "[options]\ninstall_requires =\n    my-calc\n"},
    ),
    "pip -e": (PYTEST, PYTEST | {"requirements.txt": "-e ../calc[fast]\n"}),
    "cargo": (CRATE, {"Cargo.toml": '[dependencies]\ncalc = { path = "../calc/" }\n'}),
    "go": (GO, GO | {"go.mod": "module shop\nreplace calc => ../calc\n"}),
    "pnpm": (package("ava", name="@a/calc"), package("ava", devDependencies={"@a/calc": "workspace:^"})),
}


def folders_tested(files, changed, **options):
    return [command.split()[1] for command in chosen(files, changed=[changed], **options)]


@pytest.mark.parametrize("is_from_windows", [False, True])
@pytest.mark.parametrize(("calc", "shop"), DEPENDENTS.values(), ids=DEPENDENTS)
def test_a_project_is_tested_when_one_that_it_depends_on_changes(calc, shop, is_from_windows):
    files = under("calc", calc) | under("shop", shop) | under("other", python_project("other"))
    if is_from_windows:
        files = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}
    assert folders_tested(files, "calc/src/code") == ["calc", "shop"]
    assert folders_tested(files, "shop/src/code") == ["shop"]


def test_dependents_are_followed_through_circles_and_projects_without_tests():
    files = under("a", python_project("a", 'dependencies = ["c"]'))
    files |= {"b/pyproject.toml": '[project]\nname = "b"\ndependencies = ["a"]\n'}
    files |= under("c", python_project("c", 'dependencies = ["b"]'))
    assert folders_tested(files, "a/calc.py") == ["a", "c"]
    assert folders_tested(files, "c/calc.py") == ["c", "a"]


def test_a_package_depends_on_its_neighbour_only_if_it_is_installed_as_a_link_to_it(tmp_path):
    files = under("calc", package("ava", name="calc")) | under(
        "shop", package("ava", dependencies={"calc": "1"})
    )
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/calc").symlink_to("../calc")
    assert folders_tested(files, "calc/a.js", root=tmp_path) == ["calc", "shop"]
    (tmp_path / "shop/node_modules/calc").mkdir(parents=True)
    assert folders_tested(files, "calc/a.js", root=tmp_path) == ["calc"]


def test_an_example_inside_the_changed_project_is_not_tested():
    files = under("calc", CALC) | under(
        "calc/example", python_project("example", 'dependencies = ["my-calc"]')
    )
    assert folders_tested(files, "calc/calc.py") == ["calc"]


def test_the_top_of_a_uv_workspace_is_tested_for_a_member_only_if_it_has_code_of_its_own():
    top = '[project]\ndependencies = ["my-calc"]\n[tool.uv.workspace]\nmembers = ["calc"]\n'
    files = under("calc", CALC) | {"pyproject.toml": top, "tests/test_all.py": "def test_all(): ...\n"}
    member = "cd calc && python3 -m pytest"
    assert chosen(files, changed=["calc/calc.py"]) == [member]
    assert chosen(files | {"app/__init__.py": ""}, changed=["calc/calc.py"]) == [member, "python3 -m pytest"]


def test_the_search_stops_one_project_past_the_limit():
    files = {f"p{index}/{path}": text for index in range(MAX_TEST_COMMANDS + 9) for path, text in GO.items()}
    assert len(chosen(files, changed=list(files))) == MAX_TEST_COMMANDS + 1
