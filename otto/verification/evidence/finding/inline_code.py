"""Telling what the code in a command such as `python -c CODE` does, from its text."""

import re

# A call in Python or Node that writes a file.
_WRITES = re.compile(r"""\.write_(text|bytes)\(|\bwriteFile(Sync)?\(|\bopen\([^\n]{1,200}?['"][wa]b?['"]""")
_USES_SCRATCH = re.compile(r"/tmp\b|tempfile|tmpdir")
# Fixed text, as in `print("valid")`, only says that the code before it did not fail.
_PRINTS_VALUE = re.compile(r"""\b(print|console\.log)\((?!["'][^"'\n]*+["']\))""")
_DECIDES_OR_RUNS = re.compile(r"\b(assert|exit|exitCode|raise|throw|exec|eval|compile|system|__import__)\b")
# An import in Node or Python. One of the groups has the module, or several with commas between them.
_IMPORTED = re.compile(
    r"""\b(?:require\(|import\(|from )["']([^"'\n]*)|\bfrom ([\w.]+) import |\bimport ([\w., ]+)"""
)
# With only these modules, code can look at files but runs none of the project's.
_READING_MODULE = re.compile(
    r"collections|configparser|csv|glob|json|os|pathlib|platform|pprint|re|sqlite3|sys|tomllib|yaml"
    r"|(node:)?(fs|path)|.*\.json"
)


def edits_workspace(code: str) -> bool:
    return bool(_WRITES.search(code)) and not _USES_SCRATCH.search(code)


def only_prints(code: str) -> bool:
    """Whether the code prints a value, and neither asserts anything nor uses the project's code."""
    if not _PRINTS_VALUE.search(code) or _DECIDES_OR_RUNS.search(code):
        return False
    imported = (name.strip() for groups in _IMPORTED.findall(code) for name in "".join(groups).split(","))
    return all(_READING_MODULE.fullmatch(name.partition(" ")[0]) for name in imported)
