"""The `code_map` tool: definitions, uses, imports and outlines, with its cache and parser processes."""

import asyncio
import json
import os
import sys

import psutil
import pytest

from otto.code import cache, host_files, index, listing, parsers
from otto.core.errors import ToolError
from otto.tools.code_map import CodeMap
from otto.tools.rag import Rag
from tests.code.code_tools import CodeTools
from tests.code.code_tools import code_tools as code_tools
from tests.support.needs import missing
from tests.support.vendor import Call, Say
from tests.support.waiting import until

SHOP = {
    "shop/__init__.py": "",
    "shop/cart.py": "class Cart:\n    def total(self):\n        return 0\n"
    "    def pay(self):\n        return self.total()\n",
    "shop/bill.py": "import json\nclass Bill:\n    def total(self): ...\n"
    "    def pay(self):\n        self.total()\n",
    "shop/json.py": "",
    "shop/till.py": "from .cart import Cart\nfrom . import bill\n# total\nCart.total(1)\n",
    "main.py": "import shop.cart\nthing.total()\nprint('total')\n",
    "tests/test_cart.py": "from shop import cart\ndef total(): ...\n",
}


@pytest.fixture
def parsed_texts(monkeypatch):
    """The texts that were sent to a parser."""
    texts, parse = [], parsers.ParserPool.parse

    async def spy(self, jobs):
        texts.extend(text for _, text in jobs)
        return await parse(self, jobs)

    monkeypatch.setattr(parsers.ParserPool, "parse", spy)
    return texts


def parser_processes():
    found = []
    for child in psutil.Process().children():
        try:
            if any("code.worker" in word for word in child.cmdline()):
                found.append(child)
        except psutil.Error:
            continue
    return found


def test_the_two_specs_are_small():
    assert len(json.dumps([vars(CodeMap.spec), vars(Rag.spec)])) < 750


async def test_define_ranks_the_projects_own_code_first_and_takes_qualified_names(code_tools):
    code_tools.put(SHOP)
    assert await code_tools.locations("define", "total") == [
        "shop/bill.py:3",
        "shop/cart.py:2",
        "tests/test_cart.py:2",
    ]
    for name in ("Cart.total", "Cart::total()", "shop.cart.Cart.total"):
        assert (
            await code_tools.map("define", name)
            == "shop/cart.py:2: def total(self):  [method Cart.total, to line 3]"
        )
    assert await code_tools.locations("define", "total", path="tests") == ["tests/test_cart.py:2"]
    assert "may be inherited" in await code_tools.map("define", "Basket.total")


async def test_uses_of_a_method_list_certain_matches_first_and_omit_other_classes(code_tools):
    code_tools.put(SHOP)
    assert (await code_tools.map("uses", "Cart.total")).split("\n") == [
        "shop/cart.py:5: return self.total()  [in Cart.pay]",
        "shop/till.py:4: Cart.total(1)",
        "main.py:2: thing.total()  [by name only]",
    ]
    assert "No uses of pay. It is defined at:\nshop/bill.py:4" in await code_tools.map("uses", "pay")


async def test_a_near_miss_is_suggested_only_if_it_is_defined(code_tools):
    code_tools.put({"a.py": "def parse_header(): ...\n# parse_headers\n"})
    for misspelling in ("parse_haeder", "parseHeader", "prase_header"):
        assert (
            await code_tools.map("define", misspelling)
            == f"No definition of {misspelling}. Did you mean parse_header?"
        )


async def test_imports_are_listed_in_both_directions(code_tools):
    code_tools.put(SHOP)
    importers = ["main.py:1", "shop/till.py:1", "tests/test_cart.py:1"]
    assert await code_tools.locations("imports", path="shop/cart.py") == importers
    assert await code_tools.locations("imports", "shop.cart") == importers
    assert "shop/till.py:1: .cart (Cart) -> shop/cart.py\n" in await code_tools.map(
        "imports", path="shop/till.py"
    )
    assert await code_tools.locations("imports", "json") == ["shop/bill.py:1"]
    assert await code_tools.locations("imports", path="shop/json.py") == []


@pytest.mark.parametrize(
    ("target", "importer", "text"),
    [
        ("web/ui/index.tsx", "web/app.ts", 'import { A } from "./ui";'),
        ("web/ui/index.js", "web/ui/deep/a.js", 'require("..");'),
        ("web/date-util.ts", "web/a/b.mts", 'export * from "../date-util.js";'),
        ("src/lib/api.ts", "src/page.jsx", 'import a from "@/lib/api";'),
        ("store/db.go", "cmd/main.go", 'package main; import "example.com/m/store"\n'),
        ("root.go", "cmd/main.go", 'package main; import "example.com/m"\n'),
        ("src/net/tcp.rs", "src/main.rs", "use crate::net::{tcp::Stream, other};"),
        ("src/net/mod.rs", "src/lib.rs", "mod net;"),
        ("src/net.rs", "src/net/tcp.rs", "use super::Socket;"),
        ("my-core/src/lib.rs", "cli/src/main.rs", "use my_core::run;"),
        ("src/com/x/Box.java", "src/App.java", "import static com.x.Box.open;"),
        ("src/com/x/Box.java", "src/App.java", "import com.x.*;"),
        ("include/lib/box.h", "src/box.c", "#include <lib/box.h>\n"),
        ("src/pkg/__init__.py", "src/pkg/sub/a.py", "from .. import thing"),
    ],
)
async def test_an_import_leads_to_its_file(code_tools, target, importer, text):
    if not parsers.has_parser("go"):
        missing("the `code` extra is not installed")
    code_tools.put({target: "", importer: text, "go.mod": "module example.com/m\n"})
    assert await code_tools.locations("imports", path=target) == [f"{importer}:1"]


async def test_an_outline_covers_a_file_or_a_folder(code_tools):
    code_tools.put(SHOP)
    assert await code_tools.locations("outline", path="shop/cart.py") == [
        f"shop/cart.py:{n}" for n in (1, 2, 4)
    ]
    assert "shop/bill.py: Bill:2\nshop/cart.py: Cart:1\n" in await code_tools.map("outline", path="shop")


async def test_an_outline_by_name_covers_a_class(code_tools):
    code_tools.put(SHOP)
    assert await code_tools.locations("outline", "Cart") == ["shop/cart.py:2", "shop/cart.py:4"]
    assert await code_tools.locations("outline", "Cart.pay") == ["shop/cart.py:4"]


async def test_names_imported_line_by_line_from_one_module_share_a_row(code_tools):
    code_tools.put({"a.py": "from b import x\nfrom b import y\nimport os\nfrom b import z\n", "b.py": ""})
    rows = (await code_tools.map("imports", path="a.py")).splitlines()[1:4]
    assert rows == ["a.py:1: b (x, y) -> b.py", "a.py:3: os", "a.py:4: b (z) -> b.py"]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf#\r\ndef caf\xc3\xa9(): ...\r\n",
        b"# coding: latin-1\ndef caf\xe9(): ...\n",
        b"# coding: no\ndef caf\xc3\xa9(): ...\n",
    ],
)
async def test_python_is_read_as_it_was_saved(code_tools, content):
    code_tools.put({"a.PY": content})
    assert await code_tools.map("define", "café") == "a.PY:2: def café(): ...  [function café]"


async def test_files_that_could_not_be_read_are_reported(code_tools, monkeypatch):
    monkeypatch.setattr(index, "has_parser", lambda language: language == "python")
    code_tools.put(
        {
            "a.py": "def f(:\n",
            "b.rb": "",
            "c.go": "",
            "d.py": "f\0",
            "e.py": "f;" * 9000,
            "g.py": "f\n" * 600_000,
        }
    )
    text = await code_tools.map("define", "f")
    assert text.startswith("a.py:1: def f(:")
    for note in (
        "Not covered: Ruby (1 file)",
        "Go (1 file). The person can install Otto's `code`",
        "syntax: a.py:1",
    ):
        assert note in text
    assert all(name in text.partition("Skipped")[2] for name in ("d.py", "e.py", "g.py"))
    with pytest.raises(ToolError, match="doesn't cover Ruby"):
        await code_tools.map("outline", path="b.rb")


@pytest.mark.parametrize(
    ("arguments", "error_text"),
    [
        ({"action": "define"}, "needs a `name`"),
        ({"action": "uses", "name": "()"}, "needs a `name`"),
        ({"action": "uses", "name": "x" * 400}, "over 300"),
        ({"action": "imports"}, "needs a file"),
        ({"action": "outline", "name": "cart.py"}, "as `path`"),
        ({"action": "outline", "path": "nowhere"}, "does not exist"),
        ({"action": "outline", "path": ".."}, "outside the workspace"),
        ({"action": "outline", "path": "keys"}, "holds credentials"),
    ],
)
async def test_a_bad_call_gets_an_error_with_advice(code_tools, arguments, error_text):
    with pytest.raises(ToolError, match=error_text):
        await code_tools.call(CodeMap, arguments)


@pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")
async def test_hidden_ignored_and_linked_files_stay_out(code_tools, tmp_path):
    names = ("a.py", "keys/a.py", "out/a.py", "src/made.py", "node_modules/a.py", "env/a.py", "../far/a.py")
    code_tools.put(
        dict.fromkeys(names, "def f(): ...\n") | {".gitignore": "out/\nmade.py\n", "env/pyvenv.cfg": ""}
    )
    (code_tools.root / "link.py").symlink_to(tmp_path / "far/a.py")
    (code_tools.root / "linked").symlink_to(tmp_path / "far")
    os.mkfifo(code_tools.root / "pipe.py")
    assert await code_tools.locations("define", "f") == ["a.py:1"]
    assert await code_tools.locations("define", "f", path="src") == []
    assert await code_tools.locations("define", "f", path="out") == ["out/a.py:1"]
    code_tools.put({".gitignore": "/a.py\nout\n"})
    assert await code_tools.locations("define", "f") == ["src/made.py:1"]


async def test_an_edit_shows_even_if_the_clock_has_not_moved(code_tools, monkeypatch):
    monkeypatch.setattr(host_files, "stamp_of", lambda status: (0, status.st_size, 2**62, 2**62, 1))
    for n in range(3):
        code_tools.put({"a.py": f"def f{n}(): ...\n"})
        assert await code_tools.locations("define", f"f{n}") == ["a.py:1"]
    (code_tools.root / "a.py").rename(code_tools.root / "b.py")
    assert await code_tools.locations("define", "f2") == ["b.py:1"]


async def test_only_what_can_match_is_parsed_and_only_once_across_sessions(code_tools, parsed_texts):
    code_tools.put(SHOP)
    for _ in range(2):
        assert await code_tools.locations("define", "Bill") == ["shop/bill.py:2"]
        await code_tools.kept.close()
    assert parsed_texts == [SHOP["shop/bill.py"]]
    assert not parser_processes()


async def test_a_damaged_or_unwritable_cache_changes_no_answer(code_tools):
    code_tools.put(SHOP)
    expected = await code_tools.map("uses", "total")
    await code_tools.kept.close()
    (file,) = code_tools.cache.rglob("*.db")
    file.write_bytes(b"nonsense" * 999)
    assert await code_tools.map("uses", "total") == expected
    await code_tools.kept.close()
    code_tools.cache = file
    assert await code_tools.map("uses", "total") == expected


async def test_old_caches_are_removed(code_tools):
    (old := code_tools.cache / "code/map0-x.db").parent.mkdir(parents=True)
    old.touch()
    os.utime(old, (0, old.stat().st_mtime - (cache.MAX_AGE_DAYS + 1) * 86400))
    code_tools.put(SHOP)
    await code_tools.map("outline")
    assert not old.exists()


async def test_two_sessions_share_a_cache_at_once(code_tools):
    code_tools.put({f"m{n}.py": f"def f(): return word{n}\n" for n in range(70)})
    other = CodeTools(code_tools.root, code_tools.cache)
    try:
        maps = await asyncio.gather(code_tools.map("define", "f"), other.map("define", "f"))
        found = await asyncio.gather(code_tools.rag("word7"), other.rag("word7"))
    finally:
        await other.kept.close()
    assert maps[0] == maps[1] and maps[0].count("def f") == 70
    assert found == ["m7.py:1\ndef f(): return word7"] * 2


async def test_results_are_bounded_and_no_file_crowds_out_the_rest(code_tools):
    code_tools.put({"a.py": "f()\n" * 500, "b.py": "f()\n"})
    text = await code_tools.map("uses", "f")
    assert "b.py:1:" in text and "501 uses in 2 files" in text
    code_tools.limit = 800
    assert len((await code_tools.map("uses", "f")).encode()) <= 800


async def test_a_huge_tree_is_indexed_in_part_and_the_next_call_continues(code_tools, monkeypatch):
    code_tools.put(
        {f"m{n}.py": "def f(): ...\n" for n in range(70)} | {".dot/a.py": "", "src/deep/a.py": "g = 1"}
    )
    monkeypatch.setattr(listing, "MAX_FILES", 71)
    monkeypatch.setattr(host_files, "is_fresh", lambda stamp, now: False)
    monkeypatch.setattr(index, "MAX_QUERY_SECONDS", -1)
    assert "Time ran out with 7 files to go" in await code_tools.map("define", "f")
    text = await code_tools.map("define", "g")
    assert text.startswith("src/deep/a.py:1") and "stopped early, after 71 files" in text


async def test_a_parser_that_was_killed_is_replaced(code_tools):
    code_tools.put(SHOP)
    await code_tools.map("define", "Bill")
    (worker,) = parser_processes()
    worker.kill()
    assert await code_tools.locations("define", "Cart") == ["shop/cart.py:1"]


async def test_a_stuck_parser_is_ended_by_a_cancel_or_its_time_limit(code_tools, monkeypatch):
    code_tools.put(SHOP)
    with monkeypatch.context() as patch:
        patch.setattr(parsers, "_WORKER_CODE", "import time; time.sleep(600)  # code.worker")
        call = asyncio.create_task(code_tools.map("define", "Bill"))
        await until(parser_processes)
        call.cancel()
        await asyncio.wait([call])
        await until(lambda: not parser_processes())
        patch.setattr(parsers, "MAX_FILE_SECONDS", 0)
        assert "The parser failed on shop/json.py" in await code_tools.map("outline", path="shop/json.py")
    assert await code_tools.locations("define", "Bill") == ["shop/bill.py:2"]


async def test_a_model_is_sent_both_answers_in_plan_mode_and_nothing_is_left_behind(world, code_tools):
    (world.workspace / "a.py").write_text("def parse_header(): ...\n")
    world.env["OTTO_EMBEDDER"] = "off"
    calls = [Call("code_map", {"action": "define", "name": "parse_header"}), Call("rag", {"query": "header"})]
    world.connect("anthropic").vendor.script(Say(calls=calls), Say("In a.py."))
    await world.turn("Where?", permissions="plan")
    mapped, found = world.vendor.requests[-1].results
    assert "a.py:1: def parse_header" in mapped and "a.py:1\ndef parse_header" in found
    assert [path.name for path in world.workspace.iterdir()] == ["a.py"] and not parser_processes()
