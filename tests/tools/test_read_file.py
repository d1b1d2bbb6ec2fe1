"""`read_file`: numbered lines, ranges, huge lines and refusals."""

import hashlib
import os
import re
import tracemalloc

import pytest

from otto.core.errors import ToolError
from tests.execution.processes import posix_only


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"a\n\nb", "1\ta\n2\t\n3\tb"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "1\ta\n2\tb"),
        ("é é \x0c".encode() + b"\xf1\n", "1\té é \x0c\ufffd"),
        (b"", "f is empty."),
    ],
)
async def test_lines_are_numbered_and_the_digest_reported(tool_rig, content, text):
    tool_rig.put({"f": content})
    output = await tool_rig.run("read_file", path="f")
    assert output.text == text
    assert output.seen == {str(tool_rig.root / "f"): hashlib.sha256(content).hexdigest()}


async def test_a_range_deep_in_a_large_file(tool_rig):
    tool_rig.put({"f": "".join(f"row {n}\n" for n in range(1, 300_001))})
    output = await tool_rig.run("read_file", path="f", start_line=250_000, end_line=250_001)
    assert output.text.splitlines()[:2] == ["250000\trow 250000", "250001\trow 250001"]
    assert output.summary == "2 of 300,000 lines"


async def test_following_the_continuation_notes_reads_every_line_once(tool_rig):
    lines = ["漢" * (n % 50) for n in range(300)]
    tool_rig.put({"f": "\n".join(lines)})
    tool_rig.limit, start, read = 2000, 1, []
    while start:
        text = (await tool_rig.run("read_file", path="f", start_line=start)).text
        assert len(text.encode()) <= tool_rig.limit
        read += re.findall(r"^\d+\t(.*)$", text, re.MULTILINE)
        start = int(more[1]) if (more := re.search(r"start_line=(\d+)", text)) else 0
    assert read == lines


async def test_a_huge_line_is_cut_with_constant_memory(tool_rig):
    tool_rig.put({"f": "é" * 15_000_000 + "\nend\n"})
    tracemalloc.start()
    text = (await tool_rig.run("read_file", path="f")).text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000
    assert len(text.encode()) <= tool_rig.limit
    assert "Line 1 is cut" in text
    assert (await tool_rig.run("read_file", path="f", start_line=2)).text == "2\tend"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "logo.PNG"}, "logo.PNG is an image"),
        ({"path": "blob"}, "blob is a binary"),
        ({"path": "src"}, "is a folder"),
        ({"path": "src/mian.py"}, "Did you mean src/main.py"),
        ({"path": "srcs/main.py"}, "Did you mean src/main.py"),
        ({"path": "hone"}, "Use list_files"),
        ({"path": "home/.env"}, "private"),
        ({"path": "Please open the main file and look"}, "does not exist"),
        ({"path": "é" * 200}, "Can't read|does not exist"),
        ({"path": "blob/x"}, "is a file|does not exist"),
        ({"path": "src/main.py", "start_line": 9}, "only 1 line"),
        ({"path": "src/main.py", "start_line": 9, "end_line": 2}, "before"),
    ],
)
async def test_a_refusal_says_what_is_wrong(tool_rig, arguments, message):
    tool_rig.put({"logo.PNG": b"\x89PNG", "blob": b"a\0b", "src/main.py": "x\n", "home/.env": "K=1"})
    with pytest.raises(ToolError, match=message):
        await tool_rig.run("read_file", **arguments)


@posix_only
@pytest.mark.parametrize("tool", ["read_file", "write_file", "edit_file", "search_files"])
async def test_a_pipe_is_refused_without_being_opened(tool_rig, tool):
    os.mkfifo(tool_rig.root / "f")
    with pytest.raises(ToolError, match="is a pipe"):
        await tool_rig.run(tool, path="f", content="a", old="a", new="b", pattern="a")
