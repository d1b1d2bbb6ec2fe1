"""Scanning a workspace as a tree, and what the tree's hash depends on."""

import os
import time

import pytest

from otto.files.stamps import TICK_NS
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.verification.evidence.file_tree import ContentUnavailable
from otto.verification.evidence.tree_scanner import TreeScanner
from tests.execution.processes import posix_only
from tests.support.running_checks import write_project


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path / "work", {"a.py": "one", "src/b.py": "two"})


@pytest.fixture
def blobs(tmp_path):
    store = BlobStore(tmp_path / "blobs")
    yield store
    store.close()


@pytest.fixture
def scanner(root, blobs):
    return TreeScanner(root, blobs, [root / "hidden"])


def let_the_clock_tick():
    time.sleep(2 * TICK_NS / 10**9)


@posix_only
@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.write_text("two"),
        lambda file: file.rename(file.with_name("c.py")),
        lambda file: file.unlink(),
        lambda file: file.chmod(0o755),
        lambda file: (file.unlink(), file.symlink_to("one")),
    ],
    ids=["content", "name", "removal", "permission to run", "kind"],
)
def test_the_hash_follows_all_that_can_change_a_result(root, scanner, change):
    before = scanner.scan()
    change(root / "a.py")
    after = scanner.scan()
    assert after.hash != before.hash and "a.py" in after.paths_that_differ(before)


def test_the_hash_ignores_times_folders_git_rebuilt_and_hidden_paths(root, scanner):
    before = scanner.scan()
    os.utime(root / "a.py", (1, 1))
    (root / "empty").mkdir()
    names = [".git/HEAD", "src/__pycache__/b.pyc", "node_modules/a", "env/pyvenv.cfg", "hidden/key"]
    after = write_project(root, dict.fromkeys(names, "")) and scanner.scan()
    assert (after.hash, after.rebuilt) == (before.hash, ("env", "node_modules", "src/__pycache__"))


@posix_only
def test_an_edit_that_keeps_the_size_and_time_is_noticed(root, scanner):
    os.utime(root / "a.py", (1, 1))
    let_the_clock_tick()
    scanner.scan()
    (root / "a.py").write_text("new")
    os.utime(root / "a.py", (1, 1))
    assert scanner.scan().text("a.py") == "new"


@posix_only
def test_pipes_are_left_out_and_links_are_not_followed(root, scanner):
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to(".")
    tree = scanner.scan()
    assert (sorted(tree.states), tree.read("loop")) == (["a.py", "loop", "src", "src/b.py"], b".")


@pytest.mark.parametrize("folder", ["node_modules", "env/lib/python3.11/site-packages"])
def test_a_new_package_changes_the_dependencies_and_a_new_cache_does_not(root, scanner, folder):
    write_project(root, {"env/pyvenv.cfg": "", f"{folder}/a/file": ""})
    before = scanner.scan().dependencies
    write_project(root, {f"{folder}/.vite/file": "", f"{folder}/__pycache__/file": ""})
    assert scanner.scan().dependencies == before
    write_project(root, {f"{folder}/b/file": ""})
    assert scanner.scan().dependencies != before


def test_a_cancelled_scan_stops(scanner):
    with pytest.raises(InterruptedError):
        scanner.scan(lambda: True)


def test_content_that_left_the_disk_comes_from_undos_copy_or_is_unavailable(root, scanner, blobs):
    tree = scanner.scan()
    blobs.put({digest_of(b"one"): b"one"})
    write_project(root, {"a.py": "new", "src/b.py": "new"})
    assert (tree.read("a.py"), tree.has_copy_of("a.py")) == (b"one", True)
    assert (tree.text("src/b.py"), tree.has_copy_of("src/b.py")) == ("", False)
    with pytest.raises(ContentUnavailable, match=r"src/b\.py"):
        tree.read("src/b.py")


def test_a_tree_that_is_put_together_equals_a_scan_of_the_same_files(root, scanner):
    made = scanner.scan().with_contents({"new/deep/c.py": b"three"}).with_states({"a.py": None, "src": None})
    assert made.read("new/deep/c.py") == b"three"
    write_project(root, {"new/deep/c.py": "three"})
    (root / "a.py").unlink()
    assert (made.hash, made.paths_that_differ(scanner.scan())) == (scanner.scan().hash, [])


@posix_only
def test_only_a_text_file_that_got_an_old_time_in_the_session_has_an_arrival_time(root, blobs):
    os.utime(root / "src/b.py", (1, 1))
    let_the_clock_tick()
    scanner = TreeScanner(root, blobs, session_began_ns=time.time_ns())
    let_the_clock_tick()
    write_project(root, {"edited.py": "", "product": "\0"})
    for name in ("a.py", "product"):
        os.utime(root / name, (1, 1))
    expected = {"a.py": (root / "a.py").stat().st_ctime_ns}
    assert scanner.scan().arrival_times == scanner.scan().arrival_times == expected
    (root / "a.py").write_text("new")
    assert scanner.scan().arrival_times == {}


@posix_only
def test_a_file_in_a_folder_that_was_moved_in_and_then_changed_has_an_arrival_time(root, scanner, tmp_path):
    write_project(tmp_path, {"outside/c.py": ""})
    let_the_clock_tick()
    scanner.scan()
    (tmp_path / "outside").rename(root / "inside")
    write_project(root, {"inside/d.py": ""})
    assert list(scanner.scan().arrival_times) == ["inside/c.py"]
