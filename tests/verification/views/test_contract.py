"""What every kind of view must do."""

import asyncio
import random
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

from otto.core.tools import Access
from otto.verification.evidence.file_tree import ContentUnavailable
from tests.execution.processes import eventually, posix_only
from tests.execution.sandbox.sandbox_rig import python_command
from tests.support import needs
from tests.verification.views.view_rig import content_of

pytestmark = [pytest.mark.slow, posix_only]

every_reach = pytest.mark.parametrize("reach", ["sandboxed", "isolated", "unconfined"])
frozen_or_not = pytest.mark.parametrize("expects_edits", [False, True])

PYTHON = shlex.quote(sys.executable)
LIST_FILES = python_command("""
import os
for folder, folders, files in sorted(os.walk('.')):
    for path in sorted(os.path.join(folder, name) for name in folders + files):
        content = os.readlink(path) if os.path.islink(path) else os.path.isfile(path) and open(path).read()
        print(ascii((path, content, os.path.islink(path) or os.lstat(path).st_mode & 0o100)))
""")


def connect_to(port):
    return python_command(f"import socket; socket.create_connection(('127.0.0.1', {port}), 10)")


def processes_with(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


@pytest.fixture
async def host_port():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    yield server.sockets[0].getsockname()[1]
    server.close()


@every_reach
@frozen_or_not
async def test_an_old_view_has_the_old_files_and_lacks_the_new_ones(rig, reach, expects_edits):
    rig.write({"edited": "old", "removed/file": "was here", "same": "same"})
    old, listing = rig.remember(), await rig.as_worker(LIST_FILES)
    shutil.rmtree(rig.work / "removed")
    rig.write({"edited": "new", "added": "", "package/added": ""})
    assert await rig.ok(LIST_FILES, old, reach, expects_edits=expects_edits) == listing
    assert await rig.ok("cat edited package/added", None, reach, expects_edits=expects_edits) == "new"


@frozen_or_not
async def test_links_modes_odd_names_and_changes_of_kind_are_restored(rig, expects_edits):
    odd = ["a, b:c\\d", "-rf", "line\nbreak", "文件", "$(x)'"]
    rig.write(dict.fromkeys([*odd, "file", "folder/inner", "locked/read-only", "script"], "old"))
    await rig.as_worker("ln -s file link; ln -s nowhere broken; chmod +x script; chmod a-w locked/* locked")
    old, listing = rig.remember(), await rig.as_worker(LIST_FILES)
    rig.write(dict.fromkeys(odd, "new"))
    await rig.as_worker(
        "rm -r file folder link broken; mkdir file link; touch file/x link/x; chmod -x script; "
        f"ln -s {rig.extra} folder; chmod u+w locked locked/*; echo new > locked/read-only; chmod a-w locked"
    )
    assert await rig.ok(LIST_FILES, old, expects_edits=expects_edits) == listing
    assert list(rig.extra.iterdir()) == []


async def test_a_view_of_a_random_tree_shows_that_tree_whatever_is_on_disk(rig):
    chance = random.Random(1)

    def fill(folder, depth):
        for name in chance.sample("abc", chance.randint(0, 3)):
            kind = chance.choice(["file", "link", "folder", "folder"] if depth else ["file"])
            if kind == "folder":
                (folder / name).mkdir()
                fill(folder / name, depth - 1)
            elif kind == "link":
                (folder / name).symlink_to(chance.choice("abc"))
            else:
                (folder / name).write_text(chance.choice("xy"))

    earlier = []
    for _ in range(30 if needs.THOROUGH else 6):
        await rig.as_worker("rm -rf ./*")
        fill(rig.work, 3)
        earlier.append((rig.remember(), await rig.as_worker(LIST_FILES)))
        tree, listing = chance.choice(earlier[:-1] or earlier)
        assert await rig.ok(LIST_FILES, tree, expects_edits=chance.random() < 0.3) == listing


@every_reach
@frozen_or_not
async def test_a_run_leaves_no_trace_in_the_workspace_or_in_the_next_view(rig, reach, expects_edits):
    rig.write({"kept": "text", "folder/file": "text"})
    subprocess.run(["git", "init", "-q"], cwd=rig.work, check=True)
    before = content_of(rig.work)
    command = "git add . ; echo more >> kept && rm -r folder && mkdir -p new/deep && chmod 0 new/deep"
    await rig.ok(command, None, reach, expects_edits=expects_edits)
    assert content_of(rig.work) == before
    assert await rig.ok("ls; cat kept", None, reach, expects_edits=expects_edits) == "folder\nkept\ntext"


@frozen_or_not
async def test_dependencies_are_in_place(rig, expects_edits):
    rig.write({"main.js": "old", "node_modules/a/index.js": "a", "web/node_modules/b/index.js": "b"})
    old = rig.remember()
    rig.write({"main.js": "new"})
    command = "cat main.js node_modules/a/index.js web/node_modules/b/index.js"
    assert await rig.ok(command, old, expects_edits=expects_edits) == "oldab"


async def test_a_command_starts_in_a_folder_that_only_the_view_has(rig):
    rig.write({"it's gone/file": "old"})
    old = rig.remember()
    shutil.rmtree(rig.work / "it's gone")
    assert await rig.ok("cat file", old, folder="it's gone") == "old"


@every_reach
async def test_a_command_gets_the_given_variables_and_shares_the_scratch_folder(rig, reach):
    async with rig.open(reach=reach) as view:
        assert list(view.scratch.iterdir()) == []
        (view.scratch / "question").write_text("asked")
        variables = {**view.variables, "SCRATCH": str(view.scratch)}
        process = await view.spawn('cp "$SCRATCH/question" "$SCRATCH/answer"; exit 7', "", variables)
        assert (await process.read(), await process.wait()) == (b"", 7)
        assert (view.scratch / "answer").read_text() == "asked"
    assert not view.scratch.exists()


@frozen_or_not
async def test_python_imports_the_views_code_by_an_absolute_path_despite_compiled_files(rig, expects_edits):
    rig.environ["PYTHONPATH"] = str(rig.work / "src")
    command = f"{PYTHON} -c 'import sample; print(sample.VALUE)'"
    rig.write({"src/sample.py": "VALUE = 1"})
    old = rig.remember()
    await rig.views()
    rig.write({"src/sample.py": "VALUE = 2"})
    assert await rig.as_worker(command) == "2\n"
    assert await rig.ok(command, old, expects_edits=expects_edits) == "1\n"
    assert await rig.ok(command) == await rig.as_worker(command) == "2\n"


@frozen_or_not
async def test_make_rebuilds_restored_files_and_leaves_the_real_build_alone(rig, expects_edits):
    needs.program("make")
    rig.write({"Makefile": "z-product: source\n\tcp source z-product\n", "source": "stale"})
    await rig.as_worker("make && touch -d '2001-01-01T00:00:00' z-product && printf old > source")
    old = rig.remember()
    await rig.as_worker("printf new > source && touch -d '2002-01-01T00:00:00' source && make")
    assert await rig.ok("make -s && cat z-product", old, expects_edits=expects_edits) == "old"
    assert await rig.ok("make -q && cat z-product") == "new"
    assert await rig.as_worker("make -q && cat z-product") == "new"


@pytest.mark.parametrize("reach", ["sandboxed", "unconfined"])
@frozen_or_not
async def test_cargo_builds_each_tree_and_the_real_build_is_unaffected(rig, reach, expects_edits):
    rig.use_cargo()
    command = "cargo run -q --offline"
    manifest = '[package]\nname = "sample"\nversion = "0.1.0"\n'
    rig.write({"Cargo.toml": manifest, "src/main.rs": 'fn main() { print!("old") }'})
    assert await rig.as_worker(command) == "old"
    old = rig.remember()
    rig.write({"src/main.rs": 'fn main() { print!("new") }'})
    assert await rig.as_worker(command) == "new"
    assert await rig.ok(command, old, reach, expects_edits=expects_edits) == "old"
    assert await rig.ok(command, None, reach) == "new"
    assert await rig.as_worker(command) == "new"


async def test_a_frozen_view_is_safe_from_later_edits(rig):
    rig.write({"edited": "old", "removed": "old", "node_modules/a": "a"})
    async with rig.open(expects_edits=True) as view:
        assert view.is_frozen
        rig.write({"edited": "new", "added": "new"})
        (rig.work / "removed").unlink()
        assert await rig.run_in(view, "ls; cat edited") == ("edited\nnode_modules\nremoved\nold", 0)


async def test_a_file_that_otto_has_no_copy_of_is_an_error(rig):
    rig.write({"file": "old"})
    old = rig.remember()
    lost = old.with_states({"file": {**old.states["file"], "digest": "0" * 64}})
    with pytest.raises(ContentUnavailable, match="file"):
        await rig.run("true", lost)


@pytest.mark.parametrize("reach", ["sandboxed", "isolated"])
async def test_a_confined_run_has_the_workers_limits(confined_rig, reach):
    rig = confined_rig
    rig.environ["SERVICE_TOKEN"] = "private"
    rig.allow(withheld_variables=frozenset({"SERVICE_TOKEN"}))
    (rig.otto_home / "settings").write_text("private")
    command = f"cat {rig.otto_home}/settings; env; touch {rig.home}/written; echo ended"
    output = await rig.ok(command, reach=reach)
    assert "ended" in output
    assert "private" not in output
    assert not (rig.home / "written").exists()


async def test_an_unconfined_run_has_the_hosts_access(rig, host_port):
    await rig.ok(f"touch {rig.home}/written && {connect_to(host_port)}", reach="unconfined")
    assert (rig.home / "written").exists()


async def test_an_allowed_host_port_answers_a_sandboxed_run_but_not_an_isolated_one(confined_rig, host_port):
    rig = confined_rig
    assert (await rig.run(connect_to(host_port)))[1] != 0
    rig.allow(host_ports=(host_port,))
    await rig.ok(connect_to(host_port))
    assert (await rig.views()).can_isolate
    output, code = await rig.run(connect_to(host_port), reach="isolated")
    assert code != 0
    assert "ConnectionRefusedError" in output


async def test_the_workers_server_answers_a_sandboxed_run_but_not_an_isolated_one(confined_rig):
    rig = confined_rig
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); "
    executor = rig.execution.executor(Access.INSIDE)
    server = await executor.spawn(python_command(serve + "time.sleep(600)"), rig.work)
    port = int(await server.read())
    await rig.ok(connect_to(port))
    assert "ConnectionRefusedError" in (await rig.run(connect_to(port), reach="isolated"))[0]


@every_reach
async def test_a_cancel_ends_every_process_of_the_run(rig, reach):
    seconds = f"600.{random.randrange(10**9)}"
    detach = python_command(f"import os; os.setsid(); os.execvp('sleep', ['sleep', '{seconds}'])")
    run = asyncio.create_task(rig.run(f"{detach} & sleep {seconds}", reach=reach))
    await eventually(lambda: len(processes_with(seconds)) == 2)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert processes_with(seconds) == []
