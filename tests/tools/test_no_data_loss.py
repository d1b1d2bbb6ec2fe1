"""Edits that must not match, and which files `write_file` may replace, in whole turns in `auto` mode."""

import os
import time

import pytest

from otto.core.errors import ToolError
from tests.support.asking import attended, bash, outcomes
from tests.support.undoing import run_turn
from tests.support.vendor import Call, Say
from tests.support.world import Events

LONG = "".join(f"line {n}\n" for n in range(1, 301))
WRITE = Call("write_file", {"path": "f.txt", "content": "mine\n"})


def read(**lines):
    return Call("read_file", {"path": "f.txt", **lines})


def record(name):
    return f'  {{\n    "name": "{name}",\n    "role": "admin",\n    "active": true\n  }},\n'


async def test_deleting_a_record_twice_leaves_the_similar_one(tool_rig):
    tool_rig.put({"f": f"[\n{record('ann')}{record('anna')}]\n"})
    await tool_rig.run("edit_file", path="f", old=record("ann"), new="")
    with pytest.raises(ToolError, match="`old` is not in the file"):
        await tool_rig.run("edit_file", path="f", old=record("ann"), new="")
    assert tool_rig.get("f").decode() == f"[\n{record('anna')}]\n"


@pytest.mark.parametrize(
    ("new", "after"),
    [
        ("", "if a:\n    close()\n    if b:\n"),
        (
            "        try:\n            close()\n",
            "if a:\n    close()\n    if b:\n        try:\n            close()\n",
        ),
    ],
    ids=["deleted", "wrapped"],
)
async def test_an_edit_sent_again_is_refused_until_the_file_changes(tool_rig, new, after):
    edit = {"path": "f", "old": "        close()\n", "new": new}
    for _ in range(2):
        tool_rig.put({"f": "if a:\n    close()\n    if b:\n        close()\n"})
        await tool_rig.preview("edit_file", **edit)
        await tool_rig.run("edit_file", **edit)
        with pytest.raises(ToolError, match="just made"):
            await tool_rig.run("edit_file", **edit)
        assert tool_rig.get("f").decode() == after


async def test_a_similar_function_is_shown_and_not_changed(tool_rig):
    text = "@route\ndef drop_user(id):\n    require(ADMIN)\n    db.delete(id)\n    return ok()\n"
    tool_rig.put({"f": text})
    old = text.replace("drop_user", "drop_post").replace("ADMIN", "OWNER")
    with pytest.raises(ToolError, match=r"nearest text(?s:.*)2\tdef drop_user"):
        await tool_rig.run("edit_file", path="f", old=old, new=old.replace("    require(OWNER)\n", ""))
    assert tool_rig.get("f").decode() == text


async def test_a_number_that_the_user_changed_is_not_put_back(tool_rig):
    text = "def tax(net):\n    vat = net * 0.19\n    log(vat)\n    return net\n"
    tool_rig.put({"f": text})
    await tool_rig.run("read_file", path="f")
    tool_rig.put({"f": text.replace("0.19", "0.21")})
    with pytest.raises(ToolError, match=r"0\.21"):
        await tool_rig.run("edit_file", path="f", old=text, new=text.replace("vat", "duty"))
    assert b"0.21" in tool_rig.get("f")


@pytest.mark.parametrize(
    ("before", "calls", "replaced"),
    [
        pytest.param(LONG, [], False, id="unread"),
        pytest.param(LONG, [read()], True, id="read"),
        pytest.param(LONG, [read(end_line=299)], False, id="all but a line"),
        pytest.param(LONG, [read(start_line=100), read(end_line=99)], True, id="in pages"),
        pytest.param(LONG, [read(start_line=101), read(end_line=99)], False, id="a gap"),
        pytest.param(LONG * 40, [read()], False, id="a cut result"),
        pytest.param("x" * 100_000, [read()], False, id="a cut line"),
        pytest.param(LONG, [Call("search_files", {"pattern": "line"})], False, id="searched"),
        pytest.param(
            LONG, [Call("edit_file", {"path": "f.txt", "old": "e 300", "new": "x"})], False, id="edited"
        ),
        pytest.param(LONG, [read(), Call("edit_file", {"path": "f.txt", "old": "e 300", "new": "x"})], True),
        pytest.param(LONG, [bash("cat f.txt")], True, id="shown by a command"),
        pytest.param(LONG, [bash("cat -n f.txt")], True, id="shown with numbers"),
        pytest.param(
            "\ufeffa\r\n\r\n\tb", [bash("echo top; cat f.txt")], True, id="shown with a BOM and CRLF"
        ),
        pytest.param("a = 30\n", [bash("sed s/30/300/ f.txt")], False, id="shown with another number"),
        pytest.param("a\nb\n", [bash("sed 's/^/# /' f.txt")], False, id="shown commented out"),
        pytest.param(LONG, [bash("sort -r f.txt")], False, id="shown in another order"),
        pytest.param(LONG, [bash("head -299 f.txt")], False, id="partly shown by a command"),
        pytest.param(LONG, [bash("echo new text > f.txt")], True, id="rewritten by a command"),
        pytest.param("", [], True, id="empty"),
        pytest.param(None, [bash("seq 50 > f.txt"), bash("seq 50 >> f.txt")], True, id="made by commands"),
        pytest.param(LONG, [bash("echo more >> f.txt")], False, id="added to by a command"),
        pytest.param(LONG, [bash("mv f.txt g.txt"), bash("mv g.txt f.txt")], False, id="moved by commands"),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
async def test_write_file_replaces_only_what_was_seen_or_written(world, before, calls, replaced):
    if before is not None:
        (world.workspace / "f.txt").write_text(before)
    events = await attended(world, [*calls, WRITE], permissions="auto")
    assert outcomes(events) == ["ok"] * len(calls) + ["ok" if replaced else "error"]
    assert ((world.workspace / "f.txt").read_text("utf-8-sig") == "mine\n") == replaced
    assert replaced or "read_file" in world.vendor.requests[-1].results[-1]


@pytest.mark.parametrize("command", ["cat f.txt", "printf 'a = 1\\nb = 2\\n' > f.txt"])
async def test_a_line_that_the_user_deleted_after_a_command_is_not_put_back(world, command):
    file = world.workspace / "f.txt"
    file.write_text("a = 1\nb = 2\n")
    async with world.connect().session(permissions="auto") as session:
        await run_turn(world, session, command)
        file.write_text("a = 1\n")
        # A file's own time can lag the clock by a tick.
        os.utime(file, (time.time(), time.time() + 1))
        events = await run_turn(world, session, Say(calls=[WRITE]))
    assert outcomes(events) == ["error"] and file.read_text() == "a = 1\n"


async def test_a_delegate_may_replace_what_its_own_command_showed(world):
    (world.workspace / "f.txt").write_text(LONG)
    calls = [
        Call("switch_mode", {"mode": "find"}),
        Call("delegate", {"mode": "solve", "task": "rewrite it"}),
        bash("cat f.txt"),
        WRITE,
    ]
    world.connect().vendor.script(*(Say(calls=[call]) for call in calls), Say("Did."), Say("Done."))
    await world.turn(permissions="auto")
    assert (world.workspace / "f.txt").read_text() == "mine\n"


async def test_reading_a_file_in_pages_counts_as_reading_all_of_it(world):
    (world.workspace / "f.txt").write_text(LONG)
    pages = Say(calls=[read(end_line=150), read(start_line=151)])
    world.connect().vendor.script(pages, Say(calls=[WRITE]), Say("Done."))
    assert outcomes(await world.turn(permissions="auto")) == ["ok"] * 3


@pytest.mark.parametrize(("text", "outcome"), [(LONG, "ok"), (LONG * 100, "error")], ids=["whole", "cut"])
async def test_an_attachment_counts_if_it_is_whole_also_after_resuming(world, text, outcome):
    (world.workspace / "f.txt").write_text(text)
    world.connect().vendor.script(Say("Seen."), Say(calls=[WRITE]), Say("Done."))
    first = await world.turn("see @f.txt", permissions="auto")
    assert outcomes(await world.turn(permissions="auto", resume=first.end["session"])) == [outcome]


@pytest.mark.parametrize(
    ("call", "outcome"),
    [(read(), "error"), (Call("write_file", {"path": "f.txt", "content": "theirs\n"}), "ok")],
    ids=["read", "written"],
)
async def test_what_a_delegate_read_does_not_count_but_what_it_wrote_does(world, call, outcome):
    if call.name == "read_file":
        (world.workspace / "f.txt").write_text(LONG)
    delegate = Say(calls=[Call("delegate", {"mode": "solve", "task": "look"})])
    switch = Say(calls=[Call("switch_mode", {"mode": "find"})])
    world.connect().vendor.script(
        switch, delegate, Say(calls=[call]), Say("Did."), Say(calls=[WRITE]), Say(".")
    )
    assert outcomes(await world.turn(permissions="auto")) == ["ok", "ok", outcome]


@pytest.mark.slow
@pytest.mark.parametrize(("existed", "outcome"), [(True, "error"), (False, "ok")], ids=["read", "written"])
async def test_after_compaction_a_file_must_be_read_again_unless_it_was_written(world, existed, outcome):
    if existed:
        (world.workspace / "f.txt").write_text(LONG)
    first = read() if existed else Call("write_file", {"path": "f.txt", "content": LONG})
    events = Events()
    async with world.connect().session(permissions="auto") as session:
        for call in (first, bash("seq 2000"), bash("seq 2001"), bash("seq 2002")):
            world.vendor.script(Say(calls=[call]), Say("Done."))
            await session.run("go", lambda event: None)
        world.vendor.script(Say("ok"))
        assert await session.compact(lambda event: None)
        world.vendor.script(Say(calls=[WRITE]), Say("Done."))
        await session.run("go", events.append)
    assert "line 150" not in world.vendor.requests[-1].all_text and outcomes(events) == [outcome]
