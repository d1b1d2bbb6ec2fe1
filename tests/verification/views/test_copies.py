"""What a copy of the workspace does, beyond the contract of all views."""

import asyncio
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from otto.config.permission_rules import PermissionRules
from otto.core.tools import Access
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.verification.evidence.views.base import ViewRequest, ViewUnavailable
from otto.verification.evidence.views.without_mounts import copy_folder, dependencies, plan, probe
from otto.verification.evidence.views.without_mounts.paths import CopyPaths
from tests.execution.processes import posix_only
from tests.support import needs
from tests.verification.views.view_rig import ViewRig, content_of, git, probed_python

pytestmark = [pytest.mark.slow, posix_only]

SHOW_VALUE = "-c 'import sample; print(sample.VALUE)'"
# An editable install that maps a module to its file, as setuptools makes for a flat layout.
FINDER = """
import importlib.util, sys
MAPPING = {{'sample': {path}}}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.fixture
def rig(rig_without_mounts):
    return rig_without_mounts


def disguised(path):
    """Python code for a path, in which Otto can't find that path."""
    return f"{str(path)[::-1]!r}[::-1]"


def make_environment(folder):
    """Make a virtual environment, and return its `site-packages`."""
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/*/site-packages"))


def edit_sample(rig, path="src/sample.py", text="VALUE = {}"):
    """Write two versions of a file, and return the tree with the first."""
    rig.write({path: text.format(1)})
    old = rig.remember()
    rig.write({path: text.format(2)})
    return old


async def output_and_doubt(rig, command, tree=None, reach="sandboxed"):
    async with rig.open(tree, reach) as view:
        return (await rig.run_in(view, command))[0], await view.doubt()


@pytest.mark.parametrize("place", ["in the workspace", "active", "named only by the command"])
@pytest.mark.parametrize("kind", ["path", "finder"])
async def test_an_editable_install_imports_the_copy(rig, place, kind):
    environment = rig.work / ".venv" if place == "in the workspace" else rig.extra / "environment"
    packages = make_environment(environment)
    if kind == "path":
        (packages / "sample.pth").write_text(f"{rig.work}/src\n")
    else:
        (packages / "__editable___sample_finder.py").write_text(
            FINDER.format(path=repr(f"{rig.work}/src/sample.py"))
        )
        (packages / "sample.pth").write_text("import __editable___sample_finder\n")
    if place == "active":
        rig.environ["VIRTUAL_ENV"] = str(environment)
    old = edit_sample(rig)
    command = f"{environment}/bin/python {SHOW_VALUE}"
    assert await output_and_doubt(rig, command, old) == ("1\n", "")
    assert await rig.as_worker(command) == "2\n"


async def test_a_folder_that_code_adds_to_the_import_path_is_redirected(rig):
    old = edit_sample(rig)
    code = f"import sys; sys.path.append({disguised(rig.work / 'src')}); import sample; print(sample.VALUE)"
    assert await output_and_doubt(rig, probed_python(code), old) == ("1\n", "")


async def test_an_installed_copy_of_the_new_code_is_noticed(rig):
    packages = make_environment(rig.work / ".venv")
    old = edit_sample(rig)
    (packages / "sample.py").write_text("VALUE = 2")
    output, doubt = await output_and_doubt(rig, f".venv/bin/python {SHOW_VALUE}", old)
    assert output == "2\n" and "own version of src/sample.py" in doubt


@pytest.mark.parametrize("program", ["python", "python with its own path", "node"])
@pytest.mark.parametrize(("name", "is_doubted"), [("edited", True), ("same", False)])
async def test_reading_the_workspace_is_doubted_if_the_file_differs(rig, program, name, is_doubted):
    rig.write({"same": "text"})
    old = edit_sample(rig, "edited")
    command = probed_python(f"open({disguised(rig.work / name)}).read()")
    if program == "python with its own path":
        command = f"PYTHONPATH=lib {command}"
    elif program == "node":
        needs.program("node")
        code = f"require('fs').readFileSync([...{str(rig.work / name)[::-1]!r}].reverse().join(''))"
        command = f"node -e {shlex.quote(code)}"
    output, doubt = await output_and_doubt(rig, command, old)
    assert (output, "own version of edited" in doubt) == ("", is_doubted)


async def test_a_run_whose_probe_recorded_too_much_is_doubted(rig, monkeypatch):
    monkeypatch.setattr(probe, "MAX_LOG_BYTES", 5)
    assert "was lost" in (await output_and_doubt(rig, probed_python("pass")))[1]


async def test_a_projects_own_sitecustomize_still_runs(rig):
    rig.write({"lib/sitecustomize.py": "print('started')"})
    assert await rig.ok(f"PYTHONPATH=lib {probed_python('pass')}") == "started\n"


async def test_a_node_workspaces_link_leads_to_the_copy(rig):
    needs.program("node")
    (rig.work / "node_modules/@scope").mkdir(parents=True)
    (rig.work / "node_modules/@scope/sample").symlink_to("../../packages/sample")
    (rig.work / "node_modules/absolute").symlink_to(rig.work / "packages/sample")
    old = edit_sample(rig, "packages/sample/index.js", "module.exports = '{}'")
    command = """node -p 'require("@scope/sample") + require("absolute")'"""
    assert await output_and_doubt(rig, command, old) == ("11\n", "")


async def test_in_a_large_folder_of_dependencies_only_the_projects_own_packages_are_copied(rig, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_COPIED_ENTRIES", 2)
    packages = make_environment(rig.work / ".venv").relative_to(rig.work)
    names = ["node_modules/a/x", "node_modules/@b/c/x", "node_modules/.bin/x", "node_modules/.vite/x"]
    rig.write(dict.fromkeys([*names, f"{packages}/other/x", f"{packages}/own/x"], ""))
    rig.write(
        {
            f"{packages}/own.dist-info/direct_url.json": '{"url": "file:///project"}',
            f"{packages}/own.dist-info/RECORD": "own/x,,\nown.dist-info/RECORD,,\n",
        }
    )
    links = await rig.ok(f"find node_modules {packages} -type l | sort")
    assert links.split() == [f"{packages}/other", "node_modules/@b/c", "node_modules/a"]
    assert await rig.ok("ls -A node_modules") == ".bin\n@b\na\n"


async def test_an_unconfined_installer_cannot_reach_the_real_packages(rig, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_COPIED_ENTRIES", 0)
    rig.write({"node_modules/a/index.js": "installed"})
    old = edit_sample(rig, "package.json", '{{"version": {}}}')
    await rig.ok("echo other > node_modules/a/index.js", old, "unconfined")
    assert (rig.work / "node_modules/a/index.js").read_text() == "installed"


async def test_a_large_build_output_is_left_out_and_a_small_one_is_copied(rig, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_COPIED_ENTRIES", 1)
    rig.write({".next/a": "", ".next/b": "", ".nuxt/a": ""})
    assert await rig.ok("find . -type f") == "./.nuxt/a\n"


async def test_pip_installs_nothing_into_an_environment_outside_the_copy(rig):
    make_environment(rig.extra / "environment")
    rig.write({"pip.py": "import os; print(os.environ.get('PIP_DRY_RUN'))"})
    make_environment(rig.work / ".venv")
    assert await rig.ok(f"{rig.extra}/environment/bin/python -m pip") == "1\n"
    assert await rig.ok(".venv/bin/python -m pip; echo $UV_NO_SYNC") == "None\n1\n"


async def test_the_workspaces_path_is_redirected_in_commands_variables_and_scripts(rig):
    rig.environ["PLACE"] = f"/nowhere:{rig.work}/file"
    rig.write({"script": f"cat {rig.work}/file"})
    old = edit_sample(rig, "file", "{}")
    assert await rig.ok(f'cat {rig.work}/file "${{PLACE#*:}}"; sh script; pwd', old) == f"111{rig.work}\n"


async def test_the_folders_beside_and_above_the_workspace_are_in_reach(rig, tmp_path):
    member = ViewRig(rig.kind, tmp_path, "extra/member")
    git(member.extra, "init")
    member.write({"../node_modules/a": "a", "../library/b": "b", "../lock": "c"})
    try:
        command = "cat ../node_modules/a ../library/b ../lock; echo x > ../lock; git rev-parse --show-prefix"
        assert await member.ok(command) == "abcmember/\n"
    finally:
        await member.close()
    assert (member.extra / "lock").read_text() == "c"


async def test_a_crowded_folder_above_the_workspace_is_left_empty(rig, monkeypatch):
    assert "extra" in await rig.ok("ls ..")
    monkeypatch.setattr(plan, "MAX_NEIGHBOURS", 1)
    assert await rig.ok("ls ..") == "work\n"


@pytest.mark.parametrize("is_linked", [False, True], ids=["a repository", "a linked work tree"])
async def test_a_commit_in_the_copy_leaves_the_repository_alone(rig, is_linked):
    main = rig.extra if is_linked else rig.work
    git(main, "init")
    git(main, "commit", "--allow-empty", "-m", "first")
    if is_linked:
        git(main, "worktree", "add", str(rig.work))
    before = content_of(main)
    commit = "git -c user.name=Test -c user.email=test@example.com commit -qm second"
    assert await rig.ok(f"touch file && git add file && {commit} && git log --format=%s") == "second\nfirst\n"
    assert content_of(main) == before


@pytest.mark.parametrize("named_in", ["variable", "target-dir", "build-dir", "command", "link"])
async def test_an_old_build_stays_out_of_a_target_folder_outside_the_workspace(rig, named_in):
    rig.use_cargo()
    command = "cargo run -q --offline"
    if named_in == "variable":
        rig.environ["CARGO_TARGET_DIR"] = str(rig.extra)
    elif named_in in ("target-dir", "build-dir"):
        rig.write({".cargo/config.toml": f'[build]\n{named_in} = "../extra"\n'})
    elif named_in == "link":
        (rig.work / "target").symlink_to(rig.extra)
    else:
        command += f" --target-dir={rig.extra}"
    rig.write({"Cargo.toml": '[package]\nname = "sample"\nversion = "0.1.0"\n'})
    old = edit_sample(rig, "src/main.rs", 'fn main() {{ print!("{}") }}')
    assert await rig.as_worker(command, Access.OUTSIDE) == "2"
    before = content_of(rig.extra)
    assert await rig.ok(command, old, "unconfined") == "1"
    assert content_of(rig.extra) == before


async def test_a_file_over_the_hashing_limit_is_copied_whole(rig):
    (rig.work / "data").write_bytes(bytes(9 * 2**20))
    assert (await rig.ok("wc -c < data; : > data")).strip() == str(9 * 2**20)
    assert (rig.work / "data").stat().st_size == 9 * 2**20


async def test_a_workspace_that_is_too_large_to_copy_has_no_view(rig, monkeypatch):
    monkeypatch.setattr(copy_folder, "MAX_WRITTEN_BYTES", 3)
    rig.write({"file": "text"})
    with pytest.raises(ViewUnavailable, match="too large to copy"):
        await rig.run("true")


async def test_a_file_that_changes_after_the_scan_is_copied_as_it_was(rig):
    old = edit_sample(rig, "file", "{}")
    async with (await rig.views()).open(ViewRequest(tree=old, on_disk=old, reach="sandboxed")) as view:
        assert await rig.run_in(view, "cat file") == ("1", 0)


async def test_with_no_sandbox_nothing_runs_as_if_it_were_cut_off(tmp_path):
    rig = ViewRig("copies", tmp_path)
    views, tree = await rig.views(), rig.remember()
    assert not views.can_isolate
    with pytest.raises(ViewUnavailable, match="no sandbox"):
        async with views.open(ViewRequest(tree=tree, on_disk=tree, reach="isolated")):
            pass
    await rig.close()


async def test_a_confined_run_can_neither_write_the_workspace_nor_read_denied_files(rig):
    if not rig.has_sandbox:
        pytest.skip("needs a sandbox")
    rig.write({"kept.pem": "private", "gone.pem": "private", "public": "public"})
    old = rig.remember()
    (rig.work / "gone.pem").unlink()
    rules = PermissionRules(deny=("read_file(*.pem)",))
    rig.allow(denied_search=DeniedFileSearch(rules, rig.work, [rig.work]))
    write = probed_python(f"open({disguised(rig.work / 'written')}, 'w')")
    output, _ = await rig.run(f"cat ./*; {write}", old)
    assert "public" in output and "private" not in output and not (rig.work / "written").exists()


@pytest.mark.parametrize("may_run_in_place", [False, True])
async def test_a_cancel_at_any_moment_leaves_nothing_once_the_views_close(rig, may_run_in_place):
    rig.write({f"file-{number}": "text" for number in range(200)})
    before = sorted(rig.work.iterdir())
    await rig.ok("true")
    command = probed_python("import time; open('written', 'w'); time.sleep(600)")
    for delay in (0, 0.005, 0.02, 0.05, 0.1, 0.3):
        run = asyncio.create_task(rig.run(command, may_run_in_place=may_run_in_place))
        await asyncio.sleep(delay)
        while run.cancel():
            await asyncio.sleep(0.005)
        await (await rig.views()).close()
        assert (run.cancelled(), list(rig.storage.iterdir()), sorted(rig.work.iterdir())) == (
            True,
            [],
            before,
        )


async def test_the_copy_of_a_killed_otto_is_removed_and_one_in_use_is_kept(rig, tmp_path):
    code = (
        "import asyncio, pathlib, sys\nfrom tests.verification.views.view_rig import ViewRig\n"
        "async def main():\n"
        "    async with ViewRig('copies', pathlib.Path(sys.argv[1])).open() as view:\n"
        "        print(view.scratch.parent, flush=True)\n"
        "        await asyncio.sleep(600)\n"
        "asyncio.run(main())"
    )

    async def make_and_close_a_view():
        await rig.ok("true")
        await (await rig.views()).close()

    argv = [sys.executable, "-c", code, str(tmp_path)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[3]) as otto:
        try:
            area = Path(otto.stdout.readline().strip())
            os.utime(area, (0, 0))
            await make_and_close_a_view()
            assert list(rig.storage.iterdir()) == [area]
        finally:
            otto.kill()
    await make_and_close_a_view()
    assert list(rig.storage.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "redirected"),
    [
        ("cd '/home/me/my app' && cc -I/home/me/my\\ app/x", "cd '/copy' && cc -I/copy/x"),
        (
            'cat ~/my\\ app/x "$HOME/my app/y" "file:///home/me/my app"',
            'cat /copy/x "/copy/y" "file:///copy"',
        ),
        ("ls '/home/me/my apple' '/old/home/me/my app' '/home/me/my app.zip'", None),
    ],
)
def test_only_whole_paths_are_redirected_however_they_are_spelled(command, redirected):
    paths = CopyPaths({Path("/home/me/my app"): Path("/copy")})
    assert paths.redirect_command(command, Path("/home/me")) == (redirected or command)


def test_binary_files_and_web_addresses_are_not_redirected():
    paths = CopyPaths({Path("/no-such-app"): Path("/copy"), Path("/home/app"): Path("/other")})
    for content in (b"get('/no-such-app/users')", b"\0/home/app"):
        assert paths.redirect_content(content) == content
    assert paths.redirect_content(b"\xff /home/app/x") == b"\xff /other/x"
