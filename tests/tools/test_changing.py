import pytest

from otto.core.errors import ToolError
from tests.execution.processes import posix_only


async def test_write_makes_folders_and_reports_the_change(bench):
    output = await bench.run("write_file", path="a/b/c.txt", content="x\r\ny")
    assert bench.get("a/b/c.txt") == b"x\r\ny"
    assert (output.changed, output.summary) == (("a/b/c.txt",), "+2 −0")
    assert [path.name for path in (bench.root / "a/b").iterdir()] == ["c.txt"]


async def test_write_keeps_the_bom_and_line_endings_of_the_file_it_replaces(bench):
    bench.put({"f": b"\xef\xbb\xbfa\r\n"})
    await bench.run("read_file", path="f")
    await bench.run("write_file", path="f", content="b\nc\n")
    assert bench.get("f") == b"\xef\xbb\xbfb\r\nc\r\n"


async def test_writing_the_same_content_changes_nothing(bench):
    bench.put({"f": "a"})
    assert (await bench.run("write_file", path="f", content="a")).changed == ()


async def test_a_file_the_person_changed_is_not_overwritten_until_read_again(bench):
    bench.put({"f": "one"})
    await bench.run("read_file", path="f")
    bench.put({"f": "two"})
    with pytest.raises(ToolError, match="Read it again"):
        await bench.run("write_file", path="./f", content="mine")
    assert bench.get("f") == b"two"
    await bench.run("read_file", path="f")
    await bench.run("write_file", path="f", content="mine")
    assert bench.get("f") == b"mine"


async def test_the_models_own_changes_need_no_new_read(bench):
    await bench.run("write_file", path="f", content="a")
    await bench.run("edit_file", path="f", old="a", new="b")
    await bench.run("write_file", path="f", content="c")
    assert bench.get("f") == b"c"


async def test_an_edit_does_not_bless_unseen_changes(bench):
    await bench.run("write_file", path="f", content="a\n")
    bench.put({"f": "a\ntheirs\n"})
    assert "other changes" in (await bench.run("edit_file", path="f", old="a", new="b")).text
    with pytest.raises(ToolError, match="Read it again"):
        await bench.run("write_file", path="f", content="b\n")
    assert bench.get("f") == b"b\ntheirs\n"


async def test_a_preview_is_the_diff_and_changes_nothing(bench):
    bench.put({"f": "a\nb\n"})
    preview = await bench.preview("edit_file", path="f", old="b", new="c")
    await bench.preview("write_file", path="new/g", content="x")
    assert (preview.language, preview.text) == ("diff", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n")
    assert (bench.get("f"), (bench.root / "new").exists()) == (b"a\nb\n", False)
    assert (await bench.run("edit_file", path="f", old="b", new="c")).diff == preview.text


async def test_an_edit_keeps_what_the_person_saved_during_the_dialog(bench):
    bench.put({"f": "a\n"})
    await bench.preview("edit_file", path="f", old="a", new="b")
    bench.put({"f": "a\ntheirs\n"})
    await bench.run("edit_file", path="f", old="a", new="b")
    assert bench.get("f") == b"b\ntheirs\n"


@pytest.mark.parametrize("existed", [False, True])
async def test_a_write_keeps_what_the_person_saved_during_the_dialog(bench, existed):
    if existed:
        await bench.run("write_file", path="f", content="first")
    await bench.preview("write_file", path="f", content="mine")
    bench.put({"f": "theirs"})
    with pytest.raises(ToolError, match="has changed" if existed else "haven't read"):
        await bench.run("write_file", path="f", content="mine")
    assert bench.get("f") == b"theirs"


async def test_a_loose_match_is_shown_to_the_model(bench):
    bench.put({"Makefile": "a:\n\tcc a.c\n"})
    output = await bench.run("edit_file", path="Makefile", old="    cc a.c", new="    cc b.c")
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
async def test_a_call_that_cannot_work_is_refused(bench, step, tool, arguments, message):
    bench.put({"f": "a", "locked": "a", "blob": b"a\0"})
    (bench.root / "locked").chmod(0o444)
    with pytest.raises(ToolError, match=message):
        await getattr(bench, step)(tool, **{"content": "b", "old": "a", "new": "b"} | arguments)


@posix_only
def test_edits_share_a_scope_except_under_git(bench):
    (bench.root / "hooks").symlink_to(".git/hooks")

    def scopes(name):
        tool = bench.tools[name]
        return lambda arguments: tool.scopes(arguments, tool.reach(arguments))

    write, edit = scopes("write_file"), scopes("edit_file")
    assert write({"path": "a"}) == edit({"path": ".gitignore"}) == ("edit files in the workspace",)
    assert write({"path": "hooks/pre-commit"}) == ("edit .git/hooks/pre-commit",)
    assert edit({"path": "sub/.GIT/config"}) == ("edit sub/.GIT/config",)
