"""No command line or file makes the search for tests raise, or take time that grows with its square."""

import random

import pytest

from otto.code.file_types import MAX_BYTES
from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.command_line import checks_in, is_search
from otto.verification.evidence.finding.corrections import corrected_checks
from otto.verification.evidence.finding.failed_starts import failed_to_start
from otto.verification.evidence.finding.named_files import named_files
from otto.verification.evidence.finding.project_tests import find_project_tests
from otto.verification.evidence.finding.shell_line import MAX_COMMAND_BYTES
from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.test_files.crossing import cross
from otto.verification.evidence.test_files.literals import literals_now_in_code
from otto.verification.evidence.test_files.touched import is_about_change, touched_test_files
from tests.support.trees import ROOT, tree_with

pytestmark = pytest.mark.slow

SHELL_WORDS = """
pytest python -m -c - -- -q a.py /tmp/a $? $x x=1 x=$? uv run yarn jest npm make test timeout env cd .. popd
source export grep head tee diff rm echo exit bash -lc go cargo '' && && || ; ; | | & ! ( ) { } > 2>&1 >&- <
<<< é
"""
SHELL_PIECES = [
    *SHELL_WORDS.split(),
    *("\n", "[ -f a ]", "((1))", "$(ls)", "'a; pytest'", "\0", "\ud800", "f() { :; }", "<<EOF\na\nEOF\n"),
    *("if true; then", "; fi", "for x in a; do", "for x; do", "; done", "while :; do", "; else", "# a\n"),
]
SAMPLES = {
    "Makefile": "A = $(A) x\n.PHONY: test\ntest: all\n\t$(MAKE) test \\\n\t$(A)\n\tpytest\nall: ; cc\n",
    "justfile": "test *args:\n  @pytest {{args}}\n",
    "package.json": '{"scripts": {"pretest": "tsc", "test": "npm test && jest"}, "jest": {"a": [1, null]}}',
    "pyproject.toml": '[project]\nname = "a"\n[tool.pytest.ini_options]\na = [1, {b = 2}]\n[tool.b]\nc = 1\n',
    "Cargo.toml": '[package]\nname = "a"\n[workspace]\nmembers = []\n[[test]]\n[lib]\ntest = true\n',
    "tox.ini": "[tox]\na = 1\n[testenv]\ncommands = pytest\n[flake8]\nb = 2\n",
    "vite.config.ts": "export default { /* a */ b: `c`, test: { d: { e: 'f' } } } // g\n",
    "src/lib.rs": "//! ```\n//! a\n/// ```b```\nimpl A { fn a() {} }\n"
    "#[cfg(test)]\nmod t { #[test] fn b() { c!(12); } }\n",
    "calc.py": "'''>>> 1'''\nimport pytest\nclass A:\n  def b(): 'é'\n@c\ndef test_d(): assert 12\n",
    "tests/test_a.py": "from .. import calc\n@pytest.mark.parametrize('a', [12])\ndef test_d(a): 'b'\n",
    "a.test.js": "import a from '../a';\nit('test_d', () => {\n  a([12, 3]);\n});\n",
    "go.mod": "module a\n",
    "a_test.go": 'package a\nimport "a/b"\nfunc test_d() {}\n',
}


def read_line(line):
    """Do all that Otto does with a command line."""
    checks = checks_in(line, ROOT)
    for check in [*checks, *corrected_checks([line], ROOT)]:
        is_search(check)
        failed_to_start(check, line)
        assert not any(path.startswith(("/", "../")) for path in [check.folder, *named_files(check, ROOT)])
    find_project_tests(tree_with({"test_a.py": ""}), corrected=None, saved=[line], ran=checks, changed=[])
    return checks


def read_change(old, new):
    """Do all that Otto does with a change, and require that each changed file is a test or code."""
    start, final = tree_with(old), tree_with(new)
    changed = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
    find_project_tests(final, corrected=None, saved=[], ran=[], changed=changed)
    crossing = cross(start, final, known_test_files=["calc.py"])
    assert sorted({*crossing.test_paths, *crossing.code_paths}) == changed
    tests = [ReportedTest(f"{path}::test_d", "passed", path, path, "") for path in changed[:3]]
    literals_now_in_code(start, final, tests, crossing)
    touched_test_files(final, changed, transitive=True)
    for test in tests:
        is_about_change(test, final, changed)


def damaged(text, chance):
    content = text.encode()
    for _ in range(chance.randrange(3)):
        start, other = chance.randrange(len(content) + 1), chance.randrange(len(text))
        inserted = chance.choice([b"", b"\xff", b"\0", b"\r", b"\x0c", text[other : other + 20].encode()])
        content = content[:start] + inserted + content[start + chance.randrange(9) :]
    return content if chance.random() < 0.9 else None


@pytest.mark.parametrize("seed", range(3))
def test_no_command_line_raises(seed):
    chance = random.Random(seed)
    lines = [" ".join(chance.choices(SHELL_PIECES, k=chance.randint(1, 9))) for _ in range(600)]
    assert sum(bool(read_line(line)) for line in lines) > 20


@pytest.mark.parametrize("seed", range(3))
def test_no_damaged_file_raises(seed):
    chance = random.Random(seed)
    for _ in range(60):
        read_change(*({path: damaged(text, chance) for path, text in SAMPLES.items()} for _ in "ab"))


# With time that grows with the square of the size, each of these would outlast the limit for one test.
@pytest.mark.parametrize(
    "piece", ["a", " ", "a ", "A=1 ", "-x ", "'a'", "open(", "print(", "import a,", "/a"]
)
@pytest.mark.parametrize(
    "form", ["pytest %s", "python -c '%s'", "%s pytest", "python - <<E\n%s\nE", "a >b%s("]
)
def test_a_huge_command_line_is_read(form, piece):
    read_line(form % (piece * ((MAX_COMMAND_BYTES - 100) // len(piece))))


@pytest.mark.parametrize("piece", ["a", " ", "\n", "'\\", "/* ", "[1,", "test:\n\ta\n", "# a\n", "import "])
@pytest.mark.parametrize("path", ["Makefile", "tox.ini", "vite.config.ts", "a.test.js", "a.c", "justfile"])
def test_a_huge_file_is_read(path, piece):
    text = SAMPLES.get(path, "") + piece * (MAX_BYTES // 4 // len(piece))
    read_change({path: text}, {path: f"{text}\n12"})


def test_huge_output_is_read():
    assert not failed_to_start(
        Check("pytest"), "\n".join(piece * 200_000 for piece in ("a", "a: ", "sh: ", "/"))
    )


def test_a_change_to_thousands_of_files_is_read():
    paths = [f"src/p{n}/{name}" for n in range(700) for name in (f"m{n}.c", f"test_m{n}.c", "cases.txt")]
    read_change(dict.fromkeys(paths, "old"), dict.fromkeys(paths, "new"))
