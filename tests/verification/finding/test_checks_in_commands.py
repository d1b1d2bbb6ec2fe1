"""The checks that Otto finds in command lines, as models write them."""

import subprocess

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.command_line import MAX_COMMANDS, checks_in, is_search
from otto.verification.evidence.finding.corrections import corrected_checks
from otto.verification.evidence.finding.failed_starts import failed_to_start
from otto.verification.evidence.finding.named_files import named_files, scripts_run
from otto.verification.evidence.finding.shell_line import MAX_COMMAND_BYTES
from tests.support.needs import program
from tests.support.running_checks import write_project
from tests.support.trees import ROOT


def found(line, root=ROOT):
    return [check.description for check in checks_in(line, root)]


@pytest.mark.parametrize(
    "line",
    [
        "pytest -x -q 2>&1 | tail -20",
        'pytest 2>&1 | grep -E "passed|failed" | head',
        'pytest | tee /tmp/log; echo "exit: ${PIPESTATUS[0]}"',
        "pytest |& tail",
        "pytest > /tmp/out 2>&1; tail -5 /tmp/out",
        "pytest > /tmp/out 2>&1; grep -q passed /tmp/out",
        "pytest | tee out; cat out | grep -c PASSED",
        "pytest || true",
        "pytest; echo done",
        "pytest; status=$?; echo $status; exit $status",
        "pytest || pytest --lf",
        "pytest && sed -i s/a/b/ calc.py",
        "sed -i s/a/b/ calc.py && pytest",
        "git stash && pytest; git stash pop",
        "pip install -q -e . && pytest",
        "ruff format . && ruff check --fix . && pytest",
        "cat > calc.py <<'EOF'\nx = 1\nEOF\npytest",
        "cat <<'EOF' > calc.py && pytest\nx = 1\nEOF",
        "cat > calc.py <<'EOF'; pytest\nx = 1\nEOF",
        "python - <<'EOF' && pytest\nopen('calc.py', 'w').write('x')\nEOF",
        "set -euo pipefail\r\npytest | tail\r\n",
        "time pytest",
        "nohup pytest > log 2>&1 &",
        "which pytest && pytest",
        "if pytest; then echo ok; else echo bad; fi",
        "for round in 1 2 3; do pytest -q; done",
        "(pytest -q 2>&1) | tail -3",
        "{ pytest; } 2>&1 | tail",
        "bash -lc 'pytest -q | tail'",
        "bash <<'EOF'\npytest\nEOF",
        "cd api && cd .. && pytest",
        f"cd {ROOT.as_posix()} && pytest",
        "pytest \\\n  -q # all of them",
    ],
)
def test_whatever_surrounds_a_runner_is_dropped(line):
    assert checks_in(line, ROOT) == [Check("pytest", runner="pytest")]


@pytest.mark.parametrize(
    ("line", "runner"),
    [
        ('timeout 60 python3 -m pytest -k "a and b"', "pytest"),
        ("uv run --with pytest python -m pytest", "pytest"),
        ("uv --offline run pytest", "pytest"),
        ("poetry run pytest tests/test_a.py::test_b", "pytest"),
        ("poetry -C api run pytest", "pytest"),
        ("env -u HOME A=1 .venv/bin/pytest", "pytest"),
        ("source .venv/bin/activate && pytest", "pytest"),
        ("export PYTHONPATH=src && pytest", "pytest"),
        ('eval "$(conda shell.bash hook)" && conda activate app && pytest', "pytest"),
        ("cd api && python -m unittest discover -s tests", "unittest"),
        ('CI=1 NAME="a b" npm test -- --watchAll=false', "npm"),
        ("npm run build && npm test", "npm"),
        ("pnpm --filter web test", "npm"),
        ("npx -y vitest", "vitest"),
        ("pnpm vitest run", "vitest"),
        ("yarn jest a.test.js", "jest"),
        ("node --test", "node"),
        ("RUST_BACKTRACE=1 cargo test adds", "cargo"),
        ("go test ./... -run TestAdd", "go"),
        ("make test", "make"),
        ("./mvnw test", "maven"),
    ],
)
def test_a_runner_keeps_its_wrappers_its_settings_and_its_folder(line, runner):
    (check,) = checks_in(f"{line} 2>&1 | tail -5", ROOT)
    assert (check.description, check.runner) == (line, runner)


@pytest.mark.parametrize(
    ("line", "checks"),
    [
        ("(cd api && pytest) && (cd web && npm test)", ["cd api && pytest", "cd web && npm test"]),
        ("(cd api; pytest); make test", ["cd api && pytest", "make test"]),
        ("bash -c 'cd api' && pytest", ["pytest"]),
        (f"cd api && pytest {ROOT.as_posix()}/api/tests/test_a.py", ["cd api && pytest tests/test_a.py"]),
        ("{ pytest; ruff check .; } 2>&1 | tail", ["pytest", "ruff check ."]),
        (
            "go build ./... && go vet ./... && go test ./...",
            ["go build ./... && go vet ./...", "go test ./..."],
        ),
        ("source gone/activate; pytest", ["{ source gone/activate || true; } && pytest"]),
        ("[ -d env ] && . env/on; pytest", ["{ [ -d env ] && . env/on || true; } && pytest"]),
        ("if [ -d env ]; then . env/on; fi; pytest", ["if [ -d env ]; then . env/on; fi && pytest"]),
        ("diff a b && echo same || echo different", ["diff a b"]),
        ("python a.py | head -3; echo $?", ["python a.py"]),
        ("python a.py | python -c 'import sys; print(sys.stdin.read()[:9])'", ["python a.py"]),
        ("python - a <<'EOF' 2>&1 | tail\nassert 1\nEOF", ["python - a 2>&1 <<'EOF'\nassert 1\nEOF"]),
        ("python - <<'EOF'; echo $?\nassert 1\nEOF", ["python - <<'EOF'\nassert 1\nEOF"]),
        ("./calc 2>&1 <<< '1 2' | tail", ["./calc <<< '1 2' 2>&1"]),
        ("python -c 'import calc; print(calc.add(1, 2))'", None),
        ("""python -c 'import json; json.load(open("a.json")); print("valid")'""", None),
        ("""node -e 'console.log(require("./calc").add(1, 2))'""", None),
        ("gcc -o calc calc.c && ./calc", None),
        ("black --check .", None),
        ("git diff --exit-code", None),
    ],
)
def test_a_line_is_divided_into_its_checks(line, checks):
    assert found(line) == (checks or [line])


@pytest.mark.parametrize(
    "line",
    [
        "",
        "true",
        "echo '3 passed'",
        "cat calc.py | head; ls -la; git diff; git status; wc -l out.csv",
        "pytest --collect-only -q",
        "pytest --version",
        "python --version && node -v && cargo --version",
        """python -c 'import json; print(json.load(open("a.json"))["port"])'""",
        """node -e 'console.log(require("./package.json").version)'""",
        "sqlite3 app.db 'select 1'",
        "curl -s localhost:8000",
        "npm run dev &",
        "black .",
        "cat > /tmp/a.py <<'EOF'\nassert 1\nEOF",
        "pytest 'unclosed",
    ],
)
def test_a_read_an_edit_or_a_broken_line_holds_no_check(line):
    assert found(line) == []


@pytest.mark.parametrize(
    ("line", "searches"),
    [("grep -rn old src", True), ("rg old | head", True), ("grep -q old a", False), ("! grep old a", False)],
)
def test_a_search_differs_from_an_assertion_about_text(line, searches):
    (check,) = checks_in(line, ROOT)
    assert is_search(check) is searches


# Each line checks that the program `value` prints 5, and hides the result in some way.
@pytest.mark.parametrize(
    "line",
    [
        "./value | diff - five | head -1",
        "./value | grep -q 5 || true",
        "./value | grep 5 && echo found || echo missing",
        "{ ./value; seq 200000 | tr 5 x; } | grep -q 5; echo $?",
        '[ "$(./value)" = 5 ] && echo PASS || echo FAIL',
        'value=$(./value); test "$value" = 5; echo $?',
        "./value | cmp - five; test $? -eq 0 || true",
        "if ./value | grep -q 4; then echo wrong; exit 1; fi",
        "for name in five five; do ./value | diff - $name; echo next; done",
        'folder=$(mktemp -d -p .)\n./value > "$folder/out"\ndiff "$folder/out" five\nrm -r "$folder"',
        "folder=$(mktemp -d -p .)\nsh -c './value > \"$0\"' $folder/out\ndiff $folder/out five",
        "cat > t.sh <<'EOF'\n[ $(./value) = 5 ]\nEOF\nsh t.sh | tail; rm t.sh",
        "bash -c './value | diff - five || true'",
    ],
)
@pytest.mark.parametrize("value", [4, 5])
def test_the_last_check_of_a_line_fails_exactly_when_the_work_is_wrong(tmp_path, line, value):
    write_project(tmp_path, {"value": f"#!/bin/sh\necho {value}\n", "five": "5\n"})
    command = [program("bash"), "-o", "pipefail", "-c", found(line, tmp_path)[-1]]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert (finished.returncode == 0) == (value == 5), finished


@pytest.mark.parametrize(
    ("line", "named", "scripts"),
    [
        ("python -W error check.py data.csv", ["check.py", "error", "data.csv"], ["check.py"]),
        ("cd api && ./run.sh < in.txt", ["api/run.sh", "api/in.txt"], ["api/run.sh"]),
        ("grep -q calc.py notes.txt", ["notes.txt"], []),
        ("python /elsewhere/check.py", [], []),
    ],
)
def test_the_files_that_a_check_names_and_runs(line, named, scripts):
    (check,) = checks_in(line, ROOT)
    assert (named_files(check, ROOT), scripts_run(check, ROOT)) == (named, scripts)


@pytest.mark.parametrize(
    ("line", "output", "failed"),
    [
        ("python -m pytest", "bash: line 1: python: command not found", True),
        ("pytest", "sh: 1: pytest: not found", True),
        ("pytest", "zsh: command not found: pytest", True),
        ("python3 -m pytest", "/usr/bin/python3: No module named pytest", True),
        ("cd api && pytest", "bash: line 1: cd: api: No such file or directory", True),
        ("make test", "make: *** No rule to make target 'test'.  Stop.", True),
        ("npm test", 'npm error Missing script: "test"', True),
        ("uv run pytest", "error: Failed to spawn: `pytest`", True),
        ("pytest tests", "E   ModuleNotFoundError: No module named 'tests'", False),
        ("ruff check; pytest", "bash: ruff: command not found\n1 passed", False),
    ],
)
def test_a_runner_that_never_started_is_told_by_its_output(line, output, failed):
    assert failed_to_start(checks_in(line, ROOT)[-1], output) is failed


@pytest.mark.parametrize(
    ("line", "checks"),
    [
        ("cd api && uv run pytest -x | tail", [Check("uv run pytest", (), "api", "pytest")]),
        (
            "(cd a && pytest) && make test",
            [Check("pytest", (), "a", "pytest"), Check("make", ("test",), "", "make")],
        ),
        ("docker compose up -d db && pytest", None),
        ("cp test.env .env && pytest", None),
        ("sudo pytest", None),
    ],
)
def test_the_persons_command_is_run_whole_unless_it_only_starts_runners(line, checks):
    assert corrected_checks([line], ROOT) == (checks or [Check(line)])


def test_a_line_that_is_too_long_holds_no_check():
    assert found("pytest;" * MAX_COMMANDS) == ["pytest"]
    assert found("pytest;" * (MAX_COMMANDS + 1)) == found("pytest #" + "a" * MAX_COMMAND_BYTES) == []
