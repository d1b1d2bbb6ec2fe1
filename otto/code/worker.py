"""The process that parses. A request is a line of JSON, and so is its answer."""

import gc
import json
import sys

from otto.code.python_symbols import python_facts
from otto.code.symbols import GAVE_UP, FileSymbols, dump_symbols


def parse_symbols(language: str, text: str) -> FileSymbols:
    if language == "python":
        return python_facts(text)
    from otto.code.tree_sitter_symbols import grammar_facts

    return grammar_facts(language, text)


def main() -> None:
    # A tree is a great many objects and no cycles.
    gc.set_threshold(200_000)
    for request in sys.stdin.buffer:
        try:
            facts = parse_symbols(*json.loads(request))
        except RecursionError:
            facts = GAVE_UP
        sys.stdout.buffer.write(dump_symbols(facts) + b"\n")
        sys.stdout.buffer.flush()
