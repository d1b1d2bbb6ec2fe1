"""Which files a sandboxed command can read and write."""

import os
import subprocess
from pathlib import Path

import pytest

from otto.execution.sandbox.denial_detection import detect_denial
from otto.execution.sandbox.policy import credential_paths, default_caches
from tests.support import needs

bubblewrap_only = pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
landlock_only = pytest.mark.parametrize("box", ["landlock"], indirect=True)
COMMIT = ("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "one")


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([needs.program("git"), *arguments], cwd=folder, check=True, capture_output=True)


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def test_only_the_writable_folders_can_be_changed(box, tmp_path):
    kept, added = put(box.outside / "kept", "old"), put(tmp_path / "added/f").parent
    box.allow(writable=(box.work, added))
    await box.ok(f"mkdir a b && echo 1 > a/f && mv a/f b/f && ln b/f a/g && echo 2 > {added}/f")
    assert ((box.work / "a/g").read_text(), (added / "f").read_text()) == ("1\n", "2\n")
    assert await box.ok(f"cat {kept}") == "old"
    for command in (
        f"echo x > {kept}",
        f"rm {kept}",
        "touch ../outside/new",
        f"ln -s {kept} l; echo x >> $PWD/l",
    ):
        assert detect_denial(*await box.run(command)) == "it wrote outside the folders that it may change"
    await box.run(f"ln {kept} hard && echo x > hard; mv {kept} moved; truncate -s 0 {kept}")
    assert ([path.name for path in box.outside.iterdir()], kept.read_text()) == (["kept"], "old")


async def test_a_read_only_command_can_still_write_the_temp_folder_and_the_caches(box, tmp_path):
    cache = put(tmp_path / "cache/old").parent
    box.allow(caches=(cache, tmp_path / "no-such-cache"))
    await box.ok("echo 1 > f; echo shared > $TMPDIR/note")
    assert (await box.run("echo 2 > f", read_only=True))[1] == 1
    assert await box.ok(f"cat f $TMPDIR/note && touch $TMPDIR/new {cache}/new", True) == "1\nshared\n"
    assert (cache / "new").exists() and not (tmp_path / "no-such-cache").exists()


async def test_a_read_only_command_stays_read_only_while_a_writing_one_runs(box):
    pid = int(await box.ok("sleep 400 & echo $!"))
    assert (await box.run(f"test -d /proc/{pid} && touch /proc/{pid}/cwd/f", read_only=True))[1] == 1
    assert not (box.work / "f").exists()


async def test_hidden_paths_show_nothing_but_their_exceptions(box):
    home = box.home / ".otto"
    files = [put(home / ".env"), put(box.home / ".ssh/id_test"), put(box.home / ".netrc")]
    (box.work / "link").symlink_to(files[0])
    box.allow(hidden=(home, *credential_paths(box.environ)), readable=(home / "skills", home / "saved/1"))
    for file in (*files, box.work / "link"):
        assert "secret" not in (await box.run(f"cat {file}"))[0]
    assert detect_denial(*await box.run("cat ~/.ssh/id_test")) == "credentials are hidden"
    put(home / "saved/1/out", "mine"), put(home / "saved/2/out"), put(box.home / "notes", "+open")
    assert await box.ok(f"cat {home}/saved/1/out ~/notes && ls ~ >/dev/null") == "mine+open"
    assert "secret" not in (await box.run(f"cat {home}/saved/2/out"))[0]
    for command in (f"touch {home}/saved/1/new", f"touch {home}/new", "echo x > ~/.netrc"):
        assert (await box.run(command))[1] == 1
    assert not (box.home / ".aws").exists()


async def test_a_hidden_path_made_after_the_first_command_is_hidden_too(box):
    box.allow(hidden=(box.home / "late",))
    await box.ok("true")
    assert "secret" not in (await box.run(f"cat {put(box.home / 'late/key')}"))[0]


async def test_a_workspace_inside_a_hidden_folder_stays_open(box, tmp_path):
    box.allow(hidden=(tmp_path,))
    assert await box.ok("echo 1 > f && cat f") == "1\n"
    assert "secret" not in (await box.run(f"cat {put(box.outside / 'key')}"))[0]


async def test_a_hidden_path_in_the_workspace_cannot_be_moved_into_view(box):
    box.needs_no_gap("can't be added")
    key = put(box.work / "a/b/private/key")
    box.allow(hidden=(key.parent, box.work / "absent"))
    await box.run("mv a/b/private p; mv a/b q; mv a r; touch a/b/fine")
    assert "secret" not in (await box.run("grep -r secret ."))[0]
    assert key.read_text() == "secret" and (box.work / "a/b/fine").exists()
    assert not (box.work / "absent").exists()


@landlock_only
async def test_landlock_reports_a_read_only_path_that_it_cannot_protect(box):
    box.allow(readable=(put(box.work / "skill"), box.work / "absent", put(box.home / "key")))
    extra = box.sandbox.gaps(box.policy)[len(box.sandbox.backend.gaps) :]
    assert extra == (f"{box.work}/skill is in a writable folder, so it can be changed.",)
    assert ("`.git` can be written." in box.sandbox.backend.gaps) != box.sandbox.backend.reports_writes


async def test_a_cache_turned_into_a_symlink_opens_nothing(box):
    box.allow(caches=(box.work / "cache",))
    await box.ok(f"ln -s {box.outside} cache")
    assert (await box.run("touch cache/f"))[1] == 1
    assert list(box.outside.iterdir()) == []


async def test_tools_get_the_sandboxs_own_cache_unless_theirs_is_listed(box):
    box.allow(caches=(*default_caches(box.environ), box.home / ".cache/uv"))
    output = await box.ok('mkdir "$GOCACHE" && echo "$GOCACHE ${UV_CACHE_DIR-unset}"')
    assert output == f"{box.home}/.cache/otto-sandbox/go-build unset\n"
    assert (await box.run("mkdir ~/.cache/go-build"))[1] == 1


@bubblewrap_only
async def test_tmp_is_private(box):
    name = f"otto-test-{os.urandom(8).hex()}"
    await box.ok(f"echo 1 > /tmp/{name}")
    assert await box.ok(f"cat /tmp/{name} $TMPDIR/{name}") == "1\n1\n"
    assert not Path("/tmp", name).exists()


@bubblewrap_only
async def test_git_can_read_but_not_commit(box):
    git(box.work, "init"), git(box.work, *COMMIT), put(box.work / "new")
    assert await box.ok("git status --short && git diff && git log --format=%s") == "?? new\none\n"
    for command in (
        "git add new",
        f"git {' '.join(COMMIT)}",
        "git branch b",
        "git config a.b c",
        "mv .git x",
    ):
        assert detect_denial(*await box.run(command)) == "`.git` is read-only", command
    await box.run("touch .git/hooks/new; rm -rf .git")
    assert (box.work / ".git/HEAD").exists() and not (box.work / ".git/hooks/new").exists()


@bubblewrap_only
async def test_nested_repositories_submodules_and_worktrees_are_read_only(box, monkeypatch):
    git(box.outside, "init"), git(box.outside, *COMMIT)
    git(box.outside, "worktree", "add", str(box.work))
    git(box.work / "libs/one", "init")
    git(box.work / ".deps/two", "init", f"--separate-git-dir={box.work / 'store'}")
    put(box.work / ".gitmodules", '[submodule "two"]\n\tpath = .deps/two\n')
    for path in (".git", "libs/one/.git/config", ".deps/two/.git", "store/config"):
        assert "Read-only file system" in (await box.run(f"echo >> {path}"))[0]
    assert await box.ok("git log --format=%s && touch libs/one/f .deps/two/f") == "one\n"


@bubblewrap_only
async def test_a_new_repository_is_read_only_from_the_next_command(box):
    await box.ok("true")
    assert list(box.work.iterdir()) == []
    await box.ok("git init -q")
    assert detect_denial(*await box.run("git config a.b c")) == "`.git` is read-only"


@bubblewrap_only
async def test_a_git_file_cannot_open_a_hidden_path(box):
    key = put(box.home / "private/sub/key")
    box.allow(hidden=(box.home / "private",))
    await box.ok(f"echo 'gitdir: {key.parent}' > .git; mkdir n; ln -s {key.parent} n/.git")
    assert "secret" not in (await box.run(f"cat {key} n/.git/key"))[0]


async def test_special_characters_in_folder_names_have_no_effect(box, tmp_path):
    box.work = tmp_path / os.fsdecode(b"--bind 'a'\n$(b) \\ \xff")
    box.work.mkdir()
    box.allow(writable=(box.work,))
    await box.ok("touch f")
    assert (box.work / "f").exists()


def test_credentials_follow_variables_and_symlinks(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / ".ssh").symlink_to("real")
    environ = dict.fromkeys(("HOME", "USERPROFILE"), str(tmp_path))
    found = credential_paths(environ | {"KUBECONFIG": str(tmp_path / "k"), "GNUPGHOME": "relative"})
    assert {tmp_path / "real", tmp_path / ".aws", tmp_path / "k"} <= set(found)
    assert all(path.is_relative_to(tmp_path) and path != tmp_path for path in found)


async def test_a_temp_folder_in_a_hidden_folder_is_writable_and_keeps_no_mount_point(box):
    lasting = box.home / ".otto/temp/1"
    lasting.mkdir(parents=True)
    box.allow(hidden=(box.home / ".otto",))
    link = (await box.sandbox.running_supervisor(box.policy)).folder / "tmp"
    link.unlink() if link.is_symlink() else link.rmdir()
    link.symlink_to(lasting)
    await box.ok(f"echo 1 > {link}/a && echo 2 > {lasting}/b")
    if box.name == "bubblewrap":
        assert await box.ok("cat /tmp/a /tmp/b") == "1\n2\n"
    await box.sandbox.close()
    assert sorted(path.name for path in lasting.iterdir()) == ["a", "b"]
