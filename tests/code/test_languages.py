"""What is found in each language's source."""

import random
from importlib import import_module
from pathlib import Path

import pytest

from otto.code.parsers import has_parser
from otto.code.python_symbols import may_define
from otto.code.symbols import dump_symbols, load_symbols
from otto.code.worker import parse_symbols
from tests.support.needs import missing

SCRIPT = """import a from "./a";
const { b } = require("b");
export class Box {
  #size = 1;
  open() { const local = target(); }
}
// target
export const make = () => "target";
Box.prototype.shut = function () { return `target ${target}`; };
describe(() => { const inner = 1; });
"""
SCRIPT_NAMES = "Box:class Box.size:field Box.open:method make:function Box.shut:function"
CASES = {
    "python": (
        'import a.b\nfrom . import c\nLIMIT = [n for n in "target"]\nclass Box:\n    size: "target"\n'
        '    async def open(self):\n        local = self.lid = f"{target}"  # target\n'
        '        def inner(x: Literal["target"]): "target"\n',
        "LIMIT:variable Box:class Box.size:field Box.open:method Box.lid:attribute Box.open.inner:function",
        "a.b .",
        [5, 7],
    ),
    "javascript": (SCRIPT + "<target.A>target</target.A>;\n", SCRIPT_NAMES, "./a b", [5, 9, 11]),
    "typescript": (
        SCRIPT
        + "interface I { f(): target }\nnamespace N { export const k = <target>1; }\nenum E { A, B = 1 }\n",
        SCRIPT_NAMES + " I:interface I.f:declaration N:module N.k:variable E:enum E.A:field E.B:field",
        "./a b",
        [5, 9, 11, 12],
    ),
    "tsx": (
        "type P = {a: 1};\nconst App = (p: P) => <b c={target}>target</b>;\n",
        "P:type P.a:field App:function",
        "",
        [2],
    ),
    "go": (
        'package p\nimport x "a/b"\ntype Box[T any] struct { w, h int }\n// target\n'
        'func (b *Box[T]) Open() {\n\tvar local = x.target("target")\n}\nconst One, Two = 1, 2\n',
        "Box:type Box.w:field Box.h:field Box.Open:method One:variable Two:variable",
        "a/b",
        [6],
    ),
    "rust": (
        "use crate::a::{b, c::d as e, self};\nmod m;\nstruct Box<T> { w: T }\n/// target\n"
        'impl<T> Lid for Box<T> {\n    fn open() { println!("target", target); }\n}\nenum E { A }\n',
        "m:module Box:struct Box.w:field Box:impl Box.open:method E:enum E.A:field",
        "crate::a::b crate::a::c::d crate::a self::m",
        [6],
    ),
    "java": (
        "import static a.B.*;\nclass Box {\n  int w, h; /* target */\n  Box() {}\n"
        '  void open() { int local = target("target"); }\n}\n',
        "Box:class Box.w:field Box.h:field Box.Box:constructor Box.open:method",
        "a.B.*",
        [5],
    ),
    "c": (
        '#include "a.h"\n#ifndef H\n#define CALL(x) target(x, "target")\n'
        "typedef struct box { int w; } box_t;\n"
        "char *shut(void);\nint (*hook)(int);\n"
        "/* target */\nstatic int *lift(void) { int local = target(); }\n#endif\n",
        "CALL:macro box_t:type box:struct box.w:field shut:declaration hook:variable lift:function",
        "a.h",
        [3, 8],
    ),
}


def parse(language, text):
    if not has_parser(language):
        missing("the `code` extra is not installed")
    return load_symbols(dump_symbols(parse_symbols(language, text)))


@pytest.mark.parametrize("language", CASES)
def test_definitions_imports_and_uses_are_found_but_not_comments_strings_or_locals(language):
    text, definitions, imports, lines = CASES[language]
    symbols = parse(language, text)
    assert sorted(f"{d.name}:{d.kind}" for d in symbols.definitions) == sorted(definitions.split())
    assert [found.module for found in symbols.imports] == imports.split()
    assert [int(place.partition(":")[0]) for place in symbols.uses_of("target")] == lines
    assert not symbols.error_line


@pytest.mark.parametrize("language", CASES)
def test_mangled_source_still_gives_lines_that_exist(language):
    chance = random.Random(language)
    for _ in range(150):
        text = CASES[language][0]
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(["", *"(){}\"'\n.é:*"]) + text[at + chance.randint(0, 9) :]
        symbols = parse(language, text)
        assert all(1 <= d.line <= d.end <= text.count("\n") + 1 for d in symbols.definitions), text


@pytest.mark.parametrize("module", ["argparse", "asyncio.tasks", "textwrap"])
def test_python_with_a_syntax_error_gives_the_same_functions_and_imports(module):
    text = Path(import_module(module).__file__).read_text("utf-8")
    whole, broken = parse("python", text), parse("python", text + "\n)\n")

    def outline(symbols):
        return [d[:3] for d in symbols.definitions if d.kind in ("class", "function", "method")]

    assert broken.error_line == text.count("\n") + 2
    assert outline(broken) == outline(whole) != []
    assert broken.imports == whole.imports


def test_lazy_imports_are_found_by_a_python_too_old_to_parse_them():
    symbols = parse("python", "lazy import json\nlazy from a.b import c\nimport lazy\n")
    assert symbols.imports == [("json", [], 1), ("a.b", ["c"], 2), ("lazy", [], 3)]


@pytest.mark.parametrize("module", ["argparse", "threading", "typing"])
def test_the_quick_test_never_rules_out_a_name_that_is_defined(module):
    text = Path(import_module(module).__file__).read_text("utf-8")
    names = {found.name.split(".")[-1] for found in parse("python", text).definitions}
    assert names and [name for name in names if not may_define(text, name)] == []
    assert not may_define("import os\nos.close(1); close(2); unclose = x.close", "close")


def test_a_long_chain_of_operators_is_parsed():
    assert parse("python", "x = " + "a +\\\n" * 5000 + "target").uses_of("target") == ["5001:"]
    assert parse("javascript", "x = " + "a +\n" * 5000 + "target").uses_of("target") == ["5001:"]
