"""The program that parses source files for the code index. `parsers` runs it in child processes.

It reads lines of JSON, each `[language, text]`, and answers each with a line that holds the file's symbols.
"""

import gc
import json
import sys

from otto.code.python_symbols import parse_python
from otto.code.symbols import PARSE_FAILED, FileSymbols, dump_symbols


def parse_symbols(language: str, text: str) -> FileSymbols:
    if language == "python":
        return parse_python(text)
    from otto.code.tree_sitter_symbols import parse_with_tree_sitter

    return parse_with_tree_sitter(language, text)


def main() -> None:
    # A syntax tree has a great many objects and no cycles, so frequent garbage collection is wasted work.
    gc.set_threshold(200_000)
    for request in sys.stdin.buffer:
        try:
            symbols = parse_symbols(*json.loads(request))
        except RecursionError:
            symbols = PARSE_FAILED
        sys.stdout.buffer.write(dump_symbols(symbols) + b"\n")
        sys.stdout.buffer.flush()
