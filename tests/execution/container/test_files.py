"""The file tools in a container: reading, editing, listing and searching."""

import asyncio
import os
import unicodedata
from contextlib import aclosing
from pathlib import Path

import pytest

from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.workspace import ContainerWorkspace
from otto.files import search
from otto.tools.edit_file import EditFile
from otto.tools.registry import file_tools
from tests.execution.container.conftest import ContainerToolRig
from tests.execution.processes import eventually
from tests.support.needs import THOROUGH
from tests.support.podman import group
from tests.tools import test_list_and_search as finding

pytestmark = group

ODD_NAMES = ["-rf", "--", " a b ", "it's", '"$(touch m)"', "`x`;*", "[a]", "a\\n", "%s", "漢", "..x", "~x"]

test_an_ignored_folder_can_be_asked_for_by_name = finding.test_an_ignored_folder_can_be_asked_for_by_name
test_a_repository_uses_only_its_own_ignore_rules = finding.test_a_repository_uses_only_its_own_ignore_rules
test_a_search_is_bounded_and_counts_the_rest = finding.test_a_search_is_bounded_and_counts_the_rest
test_awkward_content_is_searched = finding.test_awkward_content_is_searched
test_a_leading_dash_is_not_taken_for_an_option = finding.test_a_leading_dash_is_not_taken_for_an_option
test_symlinks_and_pipes_are_not_followed = finding.test_symlinks_and_pipes_are_not_followed
test_an_undecodable_name_is_searched = finding.test_an_undecodable_name_is_searched


@pytest.fixture(params=["busybox", "debian"] if THOROUGH else ["busybox"])
def image(request):
    return request.param


async def test_special_characters_in_file_names_have_no_effect(tool_rig, executor):
    tool_rig.put({f"{name}/{name}": name for name in ODD_NAMES})
    assert await executor.names(tool_rig.root) == sorted(ODD_NAMES)
    for name in ODD_NAMES:
        assert (await tool_rig.run("read_file", path=f"{name}/{name}")).text == f"1\t{name}"
    found = await finding.lines(tool_rig, "search_files", pattern=".")
    assert sorted(found) == sorted(f"{name}/{name}:1:{name}" for name in ODD_NAMES)
    odd = "".join(ODD_NAMES)
    await tool_rig.run("write_file", path=f"{odd}/{odd}", content=odd)
    assert tool_rig.get(f"{odd}/{odd}") == odd.encode()
    assert len(list(tool_rig.root.iterdir())) == len(ODD_NAMES) + 1


async def test_an_edit_keeps_other_bytes_the_mode_and_a_chain_of_links(tool_rig):
    tool_rig.put({"real/f": b"n=1\r\n# se\xf1or\r\n"})
    (tool_rig.root / "real/f").chmod(0o750)
    (tool_rig.root / "real/near").symlink_to("f")
    (tool_rig.root / "far").symlink_to(tool_rig.root / "real/near")
    await tool_rig.run("edit_file", path="far", old="n=1", new="n=2\nm=3")
    assert tool_rig.get("real/f") == b"n=2\r\nm=3\r\n# se\xf1or\r\n"
    assert (tool_rig.root / "real/f").stat().st_mode & 0o777 == 0o750
    assert (tool_rig.root / "far").is_symlink() and (tool_rig.root / "real/near").is_symlink()


async def test_paths_are_the_containers_and_follow_cd(tool_rig, tmp_path_factory):
    name = tmp_path_factory.mktemp("unique").name
    await tool_rig.run("write_file", path=f"~/{name}/f", content="inside")
    await tool_rig.shell(f"cd /root/{name}")
    assert (await tool_rig.run("read_file", path="f")).text == "1\tinside"
    assert (await tool_rig.run("list_files")).text == "f"
    with pytest.raises(ToolError, match=r"/bin/busybx does not exist\. Did you mean /bin/busybox"):
        await tool_rig.run("read_file", path="../../bin/busybx")
    with pytest.raises(ToolError, match="a folder in that path is a file"):
        await tool_rig.run("write_file", path="f/g", content="")
    with pytest.raises(ToolError, match="is a device"):
        await tool_rig.run("read_file", path="/dev/zero")


async def test_gitignore_applies_at_every_level(tool_rig):
    kept = [".env", "a/build", "a/keep.log", "a/top", "gen/keep"]
    skipped = ["x.log", "build/x", "top", "a/b.tmp", "a/deep/no", "gen/x", ".git/HEAD"]
    rules = {
        ".gitignore": "*.log\r\nbuild/\n/top\na/deep/no\ngen/**\n!gen/keep\n",
        "a/.gitignore": "!keep.log\n*.tmp",
    }
    tool_rig.put(dict.fromkeys(kept + skipped, "x1\n") | rules)
    assert await finding.lines(tool_rig, "list_files", glob="!.gitignore") == kept
    assert await finding.lines(tool_rig, "search_files", pattern=r"(?i)^X\d+?$") == [
        f"{n}:1:x1" for n in kept
    ]
    assert await finding.lines(tool_rig, "list_files", path="a/deep") == await finding.lines(
        tool_rig, "list_files", glob="nothing"
    )


@pytest.mark.slow
async def test_many_and_large_files_are_searched(tool_rig):
    tool_rig.put({f"{n % 7}/{'n' * 100}{n}": f"{n}" for n in range(700)})
    tool_rig.put({"text": "line\n" * 300_000 + "699", "binary": b"699\n\0" * 300_000})
    assert await finding.lines(tool_rig, "search_files", pattern="^699$") == [
        f"6/{'n' * 100}699:1:699",
        "text:300001:699",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("image", ["busybox"])
async def test_a_bad_or_runaway_pattern_is_explained(tool_rig, monkeypatch):
    tool_rig.put({"f": "a" * 100 + "!"})
    with pytest.raises(ToolError, match="regex parse"):
        await tool_rig.run("search_files", pattern="f(")
    monkeypatch.setattr(search, "MAX_SEARCH_SECONDS", 0.3)
    with pytest.raises(ToolError, match="too long"):
        await tool_rig.run("search_files", pattern="(a+)+$")


async def test_a_cancelled_write_or_read_leaves_the_file_as_it_was(tool_rig, executor, monkeypatch):
    old = os.urandom(5_000_000)
    tool_rig.put({"f": old})
    async with aclosing(executor.read(tool_rig.root / "f")) as pieces:
        assert old.startswith(await anext(pieces))
    stalled = asyncio.Event()
    monkeypatch.setattr(asyncio.StreamWriter, "drain", lambda self: stalled.set() or asyncio.Event().wait())
    write = asyncio.create_task(executor.write(tool_rig.root / "f", b"n" * 3_000_000))
    await stalled.wait()
    write.cancel()
    assert await eventually(lambda: [path.name for path in tool_rig.root.iterdir()] == ["f"])
    assert tool_rig.get("f") == old


@pytest.mark.slow
async def test_a_plain_user_on_a_full_or_read_only_disk_is_told_why(podman, tmp_path):
    options = ("--user=1000", "--read-only", "--tmpfs=/small:size=64k,mode=1777", "--workdir=/small")
    executor = ContainerExecutor(podman.start(tmp_path.name, *options), podman.env)
    tool_rig = ContainerToolRig(tmp_path, executor)
    await tool_rig.run("write_file", path="f", content="old")
    with pytest.raises(ToolError, match="No space left"):
        await tool_rig.run("write_file", path="f", content="x" * 3_000_000)
    with pytest.raises(ToolError, match=r"Read-only file system|Permission denied"):
        await tool_rig.run("write_file", path="/etc/new", content="")
    assert await tool_rig.shell("cat f; ls -A; cd /tmp") == "oldf\n"
    await executor.close()
    assert executor.cwd == Path("/tmp")


def test_rules_are_relative_to_the_containers_own_folder_even_after_a_cd(tool_rig, executor):
    executor.cwd = Path("/app/vendor")
    reach = tool_rig.tools["edit_file"].permission_needs({"path": "lib.c"})
    assert reach.inside_parts == ("vendor/lib.c",) and "/app/vendor/lib.c" in reach.spellings


async def test_saved_output_is_read_from_this_machine_and_nothing_beside_it(podman, tmp_path):
    saved = podman.folder / "saved"
    saved.mkdir(exist_ok=True)
    (saved / "1.txt").write_text("kept")
    executor = ContainerExecutor(podman.shared("busybox"), podman.env, saved)
    tool_rig = ContainerToolRig(tmp_path, executor)
    assert (await tool_rig.run("read_file", path=f"{saved}/1.txt")).text == "1\tkept"
    assert (await tool_rig.run("search_files", pattern="k", path=str(saved))).text == f"{saved}/1.txt:1:kept"
    with pytest.raises(ToolError, match="read-only"):
        await tool_rig.run("write_file", path=f"{saved}/1.txt", content="")
    with pytest.raises(ToolError, match="does not exist"):
        await tool_rig.run("read_file", path=f"{saved}/../storage.conf")
    await executor.close()


async def test_look_alike_names_and_other_encodings_work_in_a_container(tool_rig):
    stored = unicodedata.normalize("NFD", "회의록.md")
    tool_rig.put({stored: "Größe der Straße\n".encode("latin-1")})
    assert (await tool_rig.run("search_files", pattern="Größe")).text == f"{stored}:1:Größe der Straße"
    await tool_rig.run("edit_file", path="회의록.md", old="Straße", new="Töne")
    assert tool_rig.get(stored) == "Größe der Töne\n".encode("latin-1")


@pytest.mark.parametrize("outside", [False, True])
async def test_hard_links_in_the_working_directory_change_together(tool_rig, executor, outside):
    tool = EditFile(ContainerWorkspace(tool_rig.root, executor=executor), executor)
    tool_rig.put({"a": "one long line\n"})
    for name in ["b c", "../store"] if outside else ["b c"]:
        os.link(tool_rig.root / "a", tool_rig.root / name)
    output = await tool.run({"path": "a", "old": "one long line", "new": "two"}, tool_rig.context())
    assert tool_rig.get("b c") == b"two\n" and (tool_rig.root / "a").samefile(tool_rig.root / "b c")
    assert ("outside the workspace" in output.text) == outside
    assert not outside or tool_rig.get("../store") == b"one long line\n"
    assert sorted(path.name for path in tool_rig.root.iterdir()) == ["a", "b c"]


async def test_a_deny_rule_covers_a_files_links_in_a_container(tool_rig, executor):
    workspace = ContainerWorkspace(
        tool_rig.root, rules=lambda: PermissionRules(("read_file(pay)",)), executor=executor
    )
    tool_rig.tools = {tool.spec.name: tool for tool in file_tools(workspace, executor)}
    tool_rig.put({"pay": "hit", "open": "hit"})
    os.link(tool_rig.root / "pay", tool_rig.root / "hard")
    (tool_rig.root / "soft").symlink_to("pay")
    assert (await tool_rig.run("search_files", pattern="hit")).text == "open:1:hit"
    for name in ("hard", "soft"):
        with pytest.raises(ToolError, match="rule against"):
            await tool_rig.run("read_file", path=name)
