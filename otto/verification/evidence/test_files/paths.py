"""Recognising tests, and the files that only tests use, by their paths."""

import re

from otto.code.file_types import is_code

_TEST_FOLDER = re.compile(
    r"""(?x) (unit|integration|functional|e2e|acceptance)?[-_]?tests?
    | test[-_]?(data|suite|utils?|helpers?|support) | __(tests?|snapshots|mocks|fixtures)__ | e2e | cypress
    | \w+\.(Unit|Integration)?Tests | .+\.(ts|js)-snapshots"""
)
_TEST_FILE = re.compile(
    r"""(?x) (tests?|test_.*|.*_tests?) \. (py|rs|rb|c|cc|cpp|sh|lua|exs|dart|php|zig)
    | .*_test\.go | .*_spec\.(rb|lua) | .*\.(bats|t)
    | (test|test-.*|.*[._-]test|.*\.spec|.*\.test-d|.*\.cy) \. [cm]?[jt]sx?
    | (Test[A-Z]\w*|\w+(Tests?|IT)) \. (java|kt|scala|groovy|cs|php|swift)"""
)
# Files that set tests up, or that can stand in for a part of the runner.
_SETUP_FILE = re.compile(
    r"""(?x) conftest\.py | \.?pytest\.(ini|toml) | noxfile\.py
    | (sitecustomize|usercustomize|pytest|unittest)\.py
    | (jest|vitest|playwright|cypress|karma|ava)[.\w-]*\.(config|conf|setup|workspace|projects)\.[.\w]+
    | (setup[-_.]?[tT]ests?|(tests?|jest|vitest)[-_.]?([sS]etup|[uU]tils?|[hH]elpers?)) \. \w+
    | \.mocharc\.\w+ | \.taprc | \.rspec | phpunit\.xml(\.dist)? | nextest\.toml | \.env\.test
    | run[-_]?tests?(\.\w+)? | .*\.(snap|snapshot|golden|expected|ambr)"""
)
# Data with such a name is often what tests compare with, but it may be the product's own.
_DATA_NAME = re.compile(r"(?i)(^|[/_.-])(fixtures?|goldens?|expected|snapshots?|(test)?cases|test)([/_.-]|$)")
# No run of Otto's reads these, though their files often have `test` in their names.
_CI_FOLDERS = (".github/workflows/", ".circleci/", ".buildkite/")


def is_test_path(path: str) -> bool:
    """Whether a path is that of a test, or of tests' data, snapshots, helpers or configuration."""
    name = path.rpartition("/")[2]
    return is_in_test_folder(path) or is_setup_file(path) or bool(_TEST_FILE.fullmatch(name))


def is_in_test_folder(path: str) -> bool:
    folders = path.split("/")[:-1]
    # A folder named `spec` may also hold a specification.
    is_spec = "spec" in folders and is_code(path)
    return is_spec or any(_TEST_FOLDER.fullmatch(folder) or folder == "Tests" for folder in folders)


def defines_tests(path: str) -> bool:
    """Whether a path is that of a file with tests in it, and not of a helper, data or configuration."""
    *folders, name = path.split("/")
    if _SETUP_FILE.fullmatch(name):
        return False
    if _TEST_FILE.fullmatch(name):
        return True
    # These runners take every file in such a folder for a test.
    if name.endswith(".rs"):
        return folders[-1:] == ["tests"]
    is_script = bool(re.search(r"\.[cm]?[jt]sx?$", name))
    is_helper = name.startswith(("_", "helper", "util", "setup", "common"))
    return is_script and not is_helper and folders[-1:] in (["test"], ["__tests__"])


def is_setup_file(path: str) -> bool:
    """Whether a file's name is one that a test runner reads or loads by itself."""
    return bool(_SETUP_FILE.fullmatch(path.rpartition("/")[2])) and not path.startswith(_CI_FOLDERS)


def may_be_test_data(path: str) -> bool:
    """Whether a file is named like what tests compare with, such as `expected.txt`."""
    is_other_kind = is_code(path) or path.startswith(_CI_FOLDERS)
    return not is_other_kind and bool(_DATA_NAME.search(path))
