"""What views with mounts do, beyond the contract of all views."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from otto.config.permission_rules import PermissionRules
from otto.core.tools import Access
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.verification.evidence.views.base import ViewUnavailable
from tests.execution.processes import eventually, is_running
from tests.execution.sandbox.home_helpers import put_script
from tests.execution.sandbox.sandbox_rig import python_command, require_backend
from tests.verification.views.view_rig import ViewRig, content_of, git

if sys.platform != "linux":
    pytest.skip("needs Linux", allow_module_level=True)

import psutil

from otto.verification.evidence.views import layers
from otto.verification.evidence.views.layer_folders import new_layers_folder
from otto.verification.evidence.views.mounted import mounted_views_for

pytestmark = pytest.mark.slow

every_reach = pytest.mark.parametrize("reach", ["sandboxed", "isolated", "unconfined"])
frozen_or_not = pytest.mark.parametrize("expects_edits", [False, True])

RUN_UNTIL_KILLED = """
import asyncio, pathlib, sys
from tests.verification.views.view_rig import ViewRig

async def main():
    async with ViewRig("mounts", pathlib.Path(sys.argv[1])).open(reach=sys.argv[2]) as view:
        process = await view.spawn("touch written; setsid sleep 600 & echo up; sleep 600", "", view.variables)
        await process.read()
        print(view.scratch, flush=True)
        await process.wait()

asyncio.run(main())
"""


@pytest.fixture
async def make_rig(tmp_path):
    rigs = []

    def make(name="work"):
        rigs.append(ViewRig("mounts", tmp_path, name))
        return rigs[-1]

    yield make
    for rig in rigs:
        await rig.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@every_reach
async def test_a_view_is_at_the_workspaces_own_path_however_odd(make_rig, reach):
    rig = make_rig("a, b:c\\d 文")
    rig.write({"file": "old"})
    old = rig.remember()
    rig.write({"file": "new"})
    assert await rig.ok('pwd -P; cat "$PWD/file"', old, reach) == f"{rig.work}\nold"


@every_reach
@frozen_or_not
async def test_writes_to_dependencies_caches_and_extra_folders_work_and_vanish(rig, reach, expects_edits):
    rig.write({"node_modules/a/index.js": "a", "__pycache__/a.pyc": "a"})
    (rig.extra / "notes").write_text("a")
    before = content_of(rig.work), content_of(rig.extra)
    files = f"node_modules/a/index.js {rig.extra}/notes"
    command = f"mkdir -p node_modules/.cache __pycache__ && printf b | tee -a {files} __pycache__/a.pyc"
    assert await rig.ok(f"{command} && cat {files}", None, reach, expects_edits=expects_edits) == "babab"
    assert (content_of(rig.work), content_of(rig.extra)) == before


async def test_a_run_reads_the_workers_temp_files_and_leaves_them_alone(rig):
    await rig.as_worker("printf made > /tmp/file")
    assert await rig.ok('cat /tmp/file "$TMPDIR/file" && rm /tmp/file && touch "$TMPDIR/new"') == "mademade"
    assert await rig.as_worker("cat /tmp/file && test ! -e /tmp/new") == "made"


@pytest.mark.parametrize("path", ["/tmp/database.sock", "database.sock"])
async def test_the_workers_unix_socket_answers_only_a_sandboxed_run(rig, path):
    start = "import socket, sys, time; s = socket.socket(socket.AF_UNIX); "
    serve = python_command(start + "s.bind(sys.argv[1]); s.listen(); print('up'); time.sleep(600)")
    server = await rig.execution.executor(Access.INSIDE).spawn(f"{serve} {path}", rig.work)
    assert (await server.read()).strip() == b"up"
    connect = f"{python_command(start + 's.connect(sys.argv[1])')} {path}"
    await rig.ok(connect)
    await rig.ok(connect, expects_edits=True)
    assert "ConnectionRefusedError" in (await rig.run(connect, reach="isolated"))[0]


@frozen_or_not
async def test_git_works_in_a_linked_work_tree_and_its_repository_is_untouched(rig, tmp_path, expects_edits):
    main = tmp_path / "main"
    git(tmp_path, "init", "main")
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", str(rig.work))
    before = content_of(main)
    command = "touch file && git add file && git tag made && git log --format=%s"
    assert await rig.ok(command, reach="unconfined", expects_edits=expects_edits) == "first\n"
    assert content_of(main) == before


@pytest.mark.parametrize("reach", ["sandboxed", "unconfined"])
async def test_git_finds_the_repository_above_the_workspace(make_rig, reach):
    rig = make_rig("repository/member")
    git(rig.work.parent, "init")
    assert await rig.ok("git rev-parse --show-prefix", reach=reach) == "member/\n"


async def test_an_unconfined_run_leaves_the_repository_around_the_workspace_alone(make_rig):
    rig = make_rig("repository/member")
    git(rig.work.parent, "init")
    rig.write({"file": "old"})
    old = rig.remember()
    rig.write({"file": "new"})
    before = content_of(rig.work.parent)
    assert await rig.ok("git add . && mkdir ../target && git show :./file", old, "unconfined") == "old"
    assert content_of(rig.work.parent) == before


CARGO_SETTINGS = {
    "settings": {".cargo/config.toml": '[build]\ntarget-dir = "../target"\n'},
    "older settings": {".cargo/config": '[build]\ntarget-dir = "../target"\n'},
    "build-dir": {".cargo/config.toml": '[build]\nbuild-dir = "../target"\n'},
    "template": {".cargo/config.toml": '[build]\nbuild-dir = "{cargo-cache-home}/b/{workspace-path-hash}"\n'},
}


@pytest.mark.parametrize("named_in", ["variable", "command", *CARGO_SETTINGS])
async def test_an_old_build_stays_out_of_a_target_folder_outside_the_workspace(rig, tmp_path, named_in):
    rig.use_cargo()
    command = "cargo run -q --offline 2>/dev/null"
    if named_in == "variable":
        rig.environ["CARGO_TARGET_DIR"] = str(tmp_path / "target")
    elif named_in == "command":
        command += f" --target-dir={tmp_path}/target"
    else:
        rig.write(CARGO_SETTINGS[named_in])
    manifest = '[package]\nname = "sample"\nversion = "0.1.0"\n'
    rig.write({"Cargo.toml": manifest, "src/main.rs": 'fn main() { print!("old") }'})
    old = rig.remember()
    rig.write({"src/main.rs": 'fn main() { print!("new") }'})
    assert await rig.as_worker(command, Access.OUTSIDE) == "new"
    assert await rig.ok(command, old, "unconfined") == "old"
    assert await rig.as_worker(command, Access.OUTSIDE) == "new"


async def test_an_old_build_of_a_member_stays_out_of_the_build_folder_of_its_cargo_workspace(rig):
    rig.use_cargo()
    command = "cargo run -q --offline 2>/dev/null"
    files = {
        ".cargo/config.toml": '[build]\nbuild-dir = "{workspace-root}/../build"\n',
        "Cargo.toml": '[workspace]\nmembers = ["app"]\n',
        "app/Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n',
        "app/src/main.rs": 'fn main() { print!("old") }',
    }
    rig.write(files)
    old = rig.remember()
    rig.write({"app/src/main.rs": 'fn main() { print!("new") }'})
    assert await rig.run(command, old, "unconfined", "app") == ("old", 0)
    assert list((rig.work.parent / "build").rglob("*")) == []


async def test_an_unconfined_command_that_names_the_scratch_folder_still_shares_it(rig):
    async with rig.open(reach="unconfined") as view:
        assert await rig.run_in(view, f"cd {view.scratch} && touch report") == ("", 0)
        assert (view.scratch / "report").exists()


@frozen_or_not
async def test_denied_files_stay_hidden_even_if_only_the_old_tree_has_them(rig, expects_edits):
    rig.write({"kept.pem": "private", "gone.pem": "private", "public": "public"})
    old = rig.remember()
    (rig.work / "gone.pem").unlink()
    rules = PermissionRules(deny=("read_file(*.pem)",))
    rig.allow(denied_search=DeniedFileSearch(rules, rig.work, [rig.work]))
    assert await rig.ok("cat ./*", old, expects_edits=expects_edits) == "public"


async def test_a_tree_too_large_to_copy_is_shown_but_not_frozen(rig):
    rig.write({"file": "text"})
    with (rig.work / "data").open("wb") as file:
        file.truncate(layers.MAX_FROZEN_BYTES + 1)
    async with rig.open(expects_edits=True) as view:
        assert not view.is_frozen
        assert await rig.run_in(view, "cat file") == ("text", 0)


@frozen_or_not
async def test_a_run_removes_a_rebuilt_folder_or_else_its_result_is_doubted(rig, expects_edits):
    rig.write({"pom.xml": "", "target/classes/Main.class": ""})
    async with rig.open(expects_edits=expects_edits) as view:
        assert await view.doubt() == ""
        _, code = await rig.run_in(view, "rm -r target")
        assert (code != 0, "target" in await view.doubt()) == (expects_edits, expects_edits)


async def test_a_workspace_that_holds_ottos_home_gets_views_that_hide_it(make_rig):
    rig = make_rig("home")
    (rig.otto_home / "settings").write_text("private")
    rig.write({"file": "text"})
    for expects_edits in (False, True):
        assert (
            await rig.ok("ls .otto/set* 2>/dev/null; cat file; rm file", expects_edits=expects_edits)
            == "text"
        )


async def test_a_command_never_runs_on_the_real_files_after_its_sandbox_died(rig):
    async with rig.open() as view:
        await rig.run_in(view, "true")
        supervisor = psutil.Process(view.sandbox._supervisor.pid)
        supervisor.kill()
        await eventually(lambda: not supervisor.is_running())
        with pytest.raises(ViewUnavailable, match="could not make a view"):
            await rig.run_in(view, "touch written")
    assert list(rig.work.iterdir()) == []


async def test_a_cancel_at_any_moment_leaves_no_layers_and_no_supervisor(rig, tmp_path_factory, monkeypatch):
    temp = tmp_path_factory.mktemp("temp")
    await rig.ok("true")
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    for delay in (0, 0.005, 0.02, 0.05, 0.1, 0.2):
        run = asyncio.create_task(rig.run("touch written; sleep 600"))
        await asyncio.sleep(delay)
        while run.cancel():
            await asyncio.sleep(0.005)
        assert (run.cancelled(), list(rig.storage.iterdir()), list(temp.iterdir())) == (True, [], [])


@every_reach
async def test_a_killed_otto_leaves_no_process_and_no_files(rig, tmp_path, reach):
    await rig.views()
    argv = [sys.executable, "-c", RUN_UNTIL_KILLED, str(tmp_path), reach]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[3]) as otto:
        scratch = Path(otto.stdout.readline().strip())
        started = psutil.Process(otto.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in started]
        otto.kill()
    await eventually(lambda: not any(is_running(process.pid) for process in started))
    assert (scratch.exists(), list(rig.storage.iterdir()), list(rig.work.iterdir())) == (False, [], [])


async def test_forgotten_layers_are_removed_and_those_in_use_are_kept(rig):
    in_use = new_layers_folder(rig.storage)
    forgotten = shutil.copytree(in_use.path, f"{in_use.path}-forgotten")
    for folder in (in_use.path, forgotten):
        os.utime(folder, (0, 0))
    await rig.views()
    assert list(rig.storage.iterdir()) == [in_use.path]
    in_use.remove()


async def test_there_are_no_mounted_views_if_the_trial_fails(rig, tmp_path):
    put_script(tmp_path / "bin/bwrap", "#!/bin/sh\nexit 1")
    rig.environ["PATH"] = f"{tmp_path}/bin:{rig.environ['PATH']}"
    assert await mounted_views_for(rig.workspace) is None


async def test_there_are_no_mounted_views_of_a_workspace_in_another_group(rig):
    others = [1] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not others:
        pytest.skip("needs a second group")
    os.chown(rig.work, -1, min(others))
    assert await mounted_views_for(rig.workspace) is None


def test_a_folder_with_another_file_system_inside_is_not_covered(tmp_path):
    require_backend("bubblewrap")
    for name in ("plain", "with volume/node_modules"):
        (tmp_path / name).mkdir(parents=True)
    code = (
        "import sys, pathlib; from otto.verification.evidence.views.covered_folders import can_cover; "
        "print([can_cover([pathlib.Path(path)]) for path in sys.argv[1:]])"
    )
    argv = [
        "bwrap",
        "--unshare-user",
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        tmp_path / "with volume/node_modules",
    ]
    argv += [sys.executable, "-c", code, tmp_path / "plain", tmp_path / "with volume"]
    assert subprocess.check_output(argv, text=True, cwd=Path(__file__).parents[3]) == "[True, False]\n"


@every_reach
async def test_undo_records_nothing_of_a_run(rig, reach):
    rig.write({"node_modules/a": "a", "file": "text"})
    rig.tracker.begin_turn()
    async with rig.tracker.observing() as changes:
        await rig.as_worker("touch by-worker")
        await rig.ok("rm file && touch by-run node_modules/b", reach=reach)
    assert ([change["path"] for change in changes.files], changes.rebuilt) == (["by-worker"], [])
