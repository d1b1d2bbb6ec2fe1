"""Which paths the file tools may use."""

import pytest

from otto.core.errors import ToolError
from otto.files.workspace import Workspace
from tests.execution.processes import posix_only


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    return Workspace(root, (tmp_path / "extra",), (root / "home/out",), (root / "home", root / "keys"))


@pytest.mark.parametrize(
    "name", ["a", "x/../a", "../root/a", "../extra/a", "homework", "~draft", "-n", "a b"]
)
def test_paths_inside_are_allowed(workspace, name):
    assert workspace.resolve(name, write=True) == (workspace.root / name).resolve()


@pytest.mark.parametrize("name", ["..", "../root2/a", "a/../../b", "~/a"])
def test_paths_outside_are_refused(workspace, name):
    with pytest.raises(ToolError, match="outside the workspace"):
        workspace.resolve(name)


@posix_only
@pytest.mark.parametrize("name", ["out/a", "dangling", "loop/../out/a", "loop/../hop/a", "secret"])
def test_symlinks_are_followed_before_the_check(workspace, name):
    for link, target in {"out": "..", "dangling": "../new", "loop": "loop", "secret": "keys"}.items():
        (workspace.root / link).symlink_to(target)
    (workspace.root / "hop").symlink_to("loop/../out")
    with pytest.raises(ToolError, match=r"outside|private"):
        workspace.resolve(name, write=True)


@pytest.mark.parametrize("name", ["home", "home/otto.db", "keys", "home/out/../.env"])
def test_hidden_paths_are_refused(workspace, name):
    with pytest.raises(ToolError, match="private"):
        workspace.resolve(name)


def test_a_readable_folder_wins_over_hidden_but_is_not_writable(workspace):
    assert workspace.resolve("home/out/1.txt") == workspace.root / "home/out/1.txt"
    with pytest.raises(ToolError, match="read-only"):
        workspace.resolve("home/out/1.txt", write=True)


def test_a_workspace_inside_a_hidden_folder_works(tmp_path):
    workspace = Workspace(tmp_path / "scratch", hidden=(tmp_path, tmp_path / "scratch/keys"))
    assert workspace.display_name(workspace.resolve("a/b", write=True)) == "a/b"
    for name in ("../.env", "keys"):
        with pytest.raises(ToolError, match="private"):
            workspace.resolve(name)


@pytest.mark.parametrize(
    "name", ["", "n" * 5000, "a/" * 3000, "I will now\nedit it", "a\0b", "\ud800"], ids=len
)
def test_what_is_not_a_path_gets_a_short_refusal(workspace, name):
    with pytest.raises(ToolError) as refusal:
        workspace.resolve(name)
    assert len(str(refusal.value).encode()) < 200
