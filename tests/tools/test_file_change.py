"""`write_file` and `edit_file`: previews, changes that the user made meanwhile, and scopes."""

import pytest

from otto.core.errors import ToolError
from tests.execution.processes import posix_only


async def test_write_makes_folders_and_reports_the_change(tool_rig):
    output = await tool_rig.run("write_file", path="a/b/c.txt", content="x\r\ny")
    assert tool_rig.get("a/b/c.txt") == b"x\r\ny"
    assert (output.changed, output.summary) == (("a/b/c.txt",), "+2 −0")
    assert [path.name for path in (tool_rig.root / "a/b").iterdir()] == ["c.txt"]


async def test_write_keeps_the_bom_and_line_endings_of_the_file_it_replaces(tool_rig):
    tool_rig.put({"f": b"\xef\xbb\xbfa\r\n"})
    await tool_rig.run("read_file", path="f")
    await tool_rig.run("write_file", path="f", content="b\nc\n")
    assert tool_rig.get("f") == b"\xef\xbb\xbfb\r\nc\r\n"


async def test_writing_the_same_content_changes_nothing(tool_rig):
    tool_rig.put({"f": "a"})
    assert (await tool_rig.run("write_file", path="f", content="a")).changed == ()


async def test_a_file_the_user_changed_is_not_overwritten_until_read_again(tool_rig):
    tool_rig.put({"f": "one"})
    await tool_rig.run("read_file", path="f")
    tool_rig.put({"f": "two"})
    with pytest.raises(ToolError, match="Read it again"):
        await tool_rig.run("write_file", path="./f", content="mine")
    assert tool_rig.get("f") == b"two"
    await tool_rig.run("read_file", path="f")
    await tool_rig.run("write_file", path="f", content="mine")
    assert tool_rig.get("f") == b"mine"


async def test_the_models_own_changes_need_no_new_read(tool_rig):
    await tool_rig.run("write_file", path="f", content="a")
    await tool_rig.run("edit_file", path="f", old="a", new="b")
    await tool_rig.run("write_file", path="f", content="c")
    assert tool_rig.get("f") == b"c"


async def test_an_edit_does_not_mark_unseen_changes_as_read(tool_rig):
    await tool_rig.run("write_file", path="f", content="a\n")
    tool_rig.put({"f": "a\ntheirs\n"})
    assert "other changes" in (await tool_rig.run("edit_file", path="f", old="a", new="b")).text
    with pytest.raises(ToolError, match="Read it again"):
        await tool_rig.run("write_file", path="f", content="b\n")
    assert tool_rig.get("f") == b"b\ntheirs\n"


async def test_a_preview_is_the_diff_and_changes_nothing(tool_rig):
    tool_rig.put({"f": "a\nb\n"})
    preview = await tool_rig.preview("edit_file", path="f", old="b", new="c")
    await tool_rig.preview("write_file", path="new/g", content="x")
    assert (preview.language, preview.text) == ("diff", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n")
    assert (tool_rig.get("f"), (tool_rig.root / "new").exists()) == (b"a\nb\n", False)
    assert (await tool_rig.run("edit_file", path="f", old="b", new="c")).diff == preview.text


async def test_an_edit_keeps_what_the_user_saved_during_the_dialog(tool_rig):
    tool_rig.put({"f": "a\n"})
    await tool_rig.preview("edit_file", path="f", old="a", new="b")
    tool_rig.put({"f": "a\ntheirs\n"})
    await tool_rig.run("edit_file", path="f", old="a", new="b")
    assert tool_rig.get("f") == b"b\ntheirs\n"


@pytest.mark.parametrize("existed", [False, True])
async def test_a_write_keeps_what_the_user_saved_during_the_dialog(tool_rig, existed):
    if existed:
        await tool_rig.run("write_file", path="f", content="first")
    await tool_rig.preview("write_file", path="f", content="mine")
    tool_rig.put({"f": "theirs"})
    with pytest.raises(ToolError, match="has changed" if existed else "haven't read"):
        await tool_rig.run("write_file", path="f", content="mine")
    assert tool_rig.get("f") == b"theirs"


async def test_a_loose_match_is_shown_to_the_model(tool_rig):
    tool_rig.put({"Makefile": "a:\n\tcc a.c\n"})
    output = await tool_rig.run("edit_file", path="Makefile", old="    cc a.c", new="    cc b.c")
    assert "+\tcc b.c" in output.text
    assert output.summary == "+1 −1"


@pytest.mark.parametrize("step", ["preview", "run"])
@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("write_file", {"path": "locked"}, "read-only"),
        ("edit_file", {"path": "locked"}, "read-only"),
        ("write_file", {"path": "../f"}, "outside"),
        ("write_file", {"path": "home/out/f"}, "read-only"),
        ("write_file", {"path": "."}, "is a folder"),
        ("write_file", {"path": "new/"}, "names a folder"),
        ("write_file", {"path": "n" * 5000}, "not a path"),
        ("write_file", {"path": "f", "content": "\ud83d"}, "surrogate"),
        ("edit_file", {"path": "missing"}, "does not exist"),
        ("edit_file", {"path": "blob"}, "binary"),
        ("edit_file", {"path": "f", "old": "z"}, "not in the file"),
    ],
)
async def test_a_call_that_cannot_work_is_refused(tool_rig, step, tool, arguments, message):
    tool_rig.put({"f": "a", "locked": "a", "blob": b"a\0"})
    (tool_rig.root / "locked").chmod(0o444)
    with pytest.raises(ToolError, match=message):
        await getattr(tool_rig, step)(tool, **{"content": "b", "old": "a", "new": "b"} | arguments)


@posix_only
def test_edits_share_a_scope_except_under_git(tool_rig):
    (tool_rig.root / "hooks").symlink_to(".git/hooks")

    def scopes(name):
        tool = tool_rig.tools[name]
        return lambda arguments: tool.scopes(arguments, tool.permission_needs(arguments))

    write, edit = scopes("write_file"), scopes("edit_file")
    assert write({"path": "a"}) == edit({"path": ".gitignore"}) == ("edit files in the workspace",)
    assert write({"path": "hooks/pre-commit"}) == ("edit .git/hooks/pre-commit",)
    assert edit({"path": "sub/.GIT/config"}) == ("edit sub/.GIT/config",)
