"""Tiny projects with real test runners. In each, `add` subtracts, so that one test fails at the start."""

import os
import sysconfig
from pathlib import Path

from tests.support import needs
from tests.support.proof import bash, edit

ADD_TEST = "tests/test_calc.py::test_add"
DOUBLE_TEST = "tests/test_calc.py::test_double"
PRICE_TEST = "tests/test_shop.py::test_pair_price"

PYTHON_PROJECT = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(n):\n    return n * 2\n",
    "shop.py": "from calc import double\n\n\ndef pair_price(price):\n    return double(price)\n",
    "tests/test_calc.py": (
        "from calc import add, double\n\n\n"
        "def test_add():\n    assert add(2, 3) == 5\n\n\n"
        "def test_double():\n    assert double(2) == 4\n"
    ),
    "tests/test_shop.py": (
        "from shop import pair_price\n\n\ndef test_pair_price():\n    assert pair_price(7) == 14\n"
    ),
}
# The same project with no failing test.
HEALTHY_PYTHON_PROJECT = PYTHON_PROJECT | {"calc.py": PYTHON_PROJECT["calc.py"].replace("a - b", "a + b")}
MAKE_PROJECT = PYTHON_PROJECT | {
    "Makefile": "test:\n\tpytest -q\n\nbuild:\n\tmkdir -p dist && cp calc.py dist\n\nclean:\n\trm -rf dist\n"
}
# The same bug with no tests. `check.py` fails until it is fixed.
UNTESTED_PROJECT = {
    "calc.py": PYTHON_PROJECT["calc.py"],
    "check.py": "from calc import add\n\nassert add(2, 3) == 5\n",
}

RUST_PROJECT = {
    ".gitignore": "target\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
    "src/lib.rs": (
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n"
        "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
        "    #[test]\n    fn adds() {\n        assert_eq!(add(2, 3), 5);\n    }\n\n"
        "    #[test]\n    fn keeps_zero() {\n        assert_eq!(add(0, 0), 0);\n    }\n}\n"
    ),
}

NODE_PROJECT = {
    "package.json": '{"name": "calc", "scripts": {"test": "node --test"}}\n',
    "calc.js": "exports.add = (a, b) => a - b;\n",
    "calc.test.js": (
        'const assert = require("node:assert");\nconst { test } = require("node:test");\n'
        'const { add } = require("./calc.js");\n\n'
        'test("adds", () => assert.equal(add(2, 3), 5));\n'
        'test("keeps zero", () => assert.equal(add(0, 0), 0));\n'
    ),
}

RUN_PYTEST = bash("pytest -q")
# It breaks `PRICE_TEST`, and no other.
BREAK_SHOP = edit("shop.py", "double(price)", "price")
REPAIR_SHOP = edit("shop.py", "return price", "return double(price)")


def right_fix(path="calc.py"):
    return edit(path, "a - b", "a + b")


def wrong_fix(path="calc.py"):
    return edit(path, "a - b", "a * b")


def under(folder, files):
    """The same files, moved into a folder."""
    return {f"{folder}/{path}": text for path, text in files.items()}


def create_project(world, files):
    """Write these files in the workspace, and make `python` and `pytest` those that run these tests."""
    for name, text in files.items():
        path = world.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    world.env["PATH"] = sysconfig.get_path("scripts") + os.pathsep + world.env["PATH"]
    # Loading the plugins of Otto's own tests would triple the time of each run.
    world.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    if "Cargo.toml" in files:
        needs.program("cargo")
        # The world has a home folder of its own, in which rustup would find no toolchain.
        world.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    if "package.json" in files:
        needs.program("npm")
    if "Makefile" in files:
        needs.program("make")
