"""docs/reference/limits.md gives the code's figures, and each of its rows has a test that goes past it."""

import re
import tomllib
from pathlib import Path
from pkgutil import resolve_name

TESTS = Path(__file__).parent.parent
PAGE = (TESTS.parent / "docs/reference/limits.md").read_text("utf-8")
ROWS = [row for row in re.findall(r"(?m)^\| (.+?) \| (.+?) \|", PAGE) if row != ("What", "Limit")]
TABLE = tomllib.loads((TESTS / "limits/rows.toml").read_text("utf-8"))
UNITS = {"": 1, "KB": 2**10, "MB": 2**20, "million": 10**6}


def figures(cell):
    found = re.findall(r"(\d+(?:,\d{3})*)(?: (KB|MB|million)\b)?", cell)
    return [int(number.replace(",", "")) * UNITS[unit] for number, unit in found]


def test_the_page_and_the_table_have_the_same_rows():
    assert ROWS and sorted(what for what, _ in ROWS) == sorted(TABLE)


def test_each_figure_is_the_codes():
    in_code = {
        what: [resolve_name(f"otto.{name}") for name in row["constants"]] for what, row in TABLE.items()
    }
    assert {what: figures(cell) for what, cell in ROWS} == in_code


def test_each_row_names_tests_that_exist():
    for what, row in TABLE.items():
        assert row["tests"], what
        for file, name in (test.split("::") for test in row["tests"]):
            assert f"def {name}(" in (TESTS / file).read_text("utf-8"), what
