"""Bubblewrap's view of the files is kept between commands. Any change in between must still take effect."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from otto.config.permission_rules import PermissionRules
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.execution.sandbox.hidden_home import HiddenHome
from tests.execution.processes import read_to_end
from tests.execution.sandbox.home_helpers import SECRET, put, put_script
from tests.execution.sandbox.sandbox_rig import python_command
from tests.support import needs

pytestmark = pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)


def deny(box, pattern):
    rules = PermissionRules(deny=(f"read_file({pattern})",))
    box.allow(denied_search=DeniedFileSearch(rules, box.work, [box.work]))


async def stop_reusing_views(box):
    """A command that can't enter its view makes the supervisor run all later ones under bubblewrap itself."""
    (box.home / "inner").mkdir()
    box.allow(hidden=(*box.policy.hidden, box.home))
    with pytest.raises(OSError, match="sandbox failed"):
        await box.sandbox.executor(box.policy).spawn("true", box.home / "inner")


async def test_bubblewrap_runs_once_for_each_view_and_not_for_each_command(box):
    runs = box.outside / "runs"
    put_script(box.outside / "bin/bwrap", f'#!/bin/sh\necho >> {runs}\nexec {needs.program("bwrap")} "$@"')
    box.reopen(PATH=f"{box.outside}/bin:{os.environ['PATH']}")
    for read_only in (False, True):
        await box.ok("true", read_only)
    runs.write_text("")
    for read_only in (False, True) * 10:
        await box.ok("true", read_only)
    # A socket that another program opens on this machine is a change too, and costs one run for each view.
    assert len(runs.read_text()) < 20


async def test_a_read_only_command_never_gets_the_writable_view(box):
    for _ in range(2):
        await box.ok("touch a")
        assert (await box.run("touch b", read_only=True))[1] != 0
    assert not (box.work / "b").exists()


async def test_a_new_deny_rule_hides_its_file_from_the_next_command(box):
    put(box.work / "a.key")
    assert await box.ok("cat a.key") == SECRET
    deny(box, "*.key")
    assert await box.ok("cat a.key") == ""


async def test_a_new_file_under_a_deny_rule_is_hidden_from_the_next_command(box):
    deny(box, "*.key")
    await box.ok("true")
    put(box.work / "a.key")
    assert await box.ok("cat a.key") == ""


@pytest.mark.parametrize("name", ["token", "keys/token"])
async def test_a_credential_that_appears_is_hidden_from_the_next_command(box, name):
    box.allow(hidden=(box.outside / "token", box.outside / "keys"))
    box.allow(readable=(box.outside,))
    await box.ok("true")
    put(box.outside / name)
    assert SECRET not in (await box.run(f"cat {box.outside / name}"))[0]


async def test_a_credential_added_to_a_settings_file_is_blanked_for_the_next_command(box):
    settings = put(box.home / ".config/pip/pip.conf", "[global]\nindex-url = https://example.test/\n")
    box.allow(hidden_home=HiddenHome(box.environ, [box.work]))
    assert "example.test" in await box.ok(f"cat {settings}")
    settings.write_text(f"[global]\nindex-url = https://me:{SECRET}@example.test/\n")
    shown = await box.ok(f"cat {settings}")
    assert "example.test" in shown and SECRET not in shown


@pytest.mark.parametrize("name", ["token", "a token\\with\nodd bytes"])
async def test_a_hidden_file_stays_hidden_however_it_is_replaced(box, name):
    token = put(box.work / name)
    box.allow(hidden=(token,))
    assert await box.ok("cat *token*") == ""
    put(box.outside / "new").replace(token)
    assert await box.ok("cat *token*") == ""
    # Most file systems give the new file the inode number that has just been freed.
    token.unlink()
    put(token)
    assert await box.ok("cat *token*") == ""


async def test_a_hidden_folder_stays_hidden_however_it_is_replaced(box):
    keys = put(box.work / "a/keys/token").parent
    box.allow(hidden=(keys,))
    assert await box.ok("ls a/keys") == ""
    shutil.rmtree(keys)
    put(keys / "token")
    assert await box.ok("ls a/keys") == ""
    keys.parent.rename(box.work / "b")
    put(keys / "token")
    assert await box.ok("ls a/keys") == ""


async def test_the_next_command_works_in_a_workspace_that_was_replaced(box):
    await box.ok("touch old")
    box.work.rename(box.outside / "moved")
    put(box.work / "new")
    assert await box.ok("touch made; ls") == "made\nnew\n"
    assert [path.name for path in (box.outside / "moved").iterdir()] == ["old"]


async def test_a_new_repository_is_read_only_for_the_next_command(box):
    await box.ok("true")
    (box.work / ".git").mkdir()
    assert (await box.run("touch .git/config"))[1] != 0


async def test_each_command_starts_in_its_own_folder(box):
    (box.work / "inner").mkdir()
    for folder in (box.work, box.work / "inner"):
        process = await box.sandbox.executor(box.policy).spawn("pwd -P", folder)
        assert await read_to_end(process) == (f"{folder}\n".encode(), 0)


async def test_commands_in_one_view_cannot_look_into_each_other(box):
    pid = int(await box.ok("NEEDLE=1 sleep 400 & echo $!"))
    output, exit_code = await box.run(f"cat /proc/{pid}/environ || ls /proc/{pid}/root/")
    assert exit_code != 0 and "NEEDLE" not in output


async def test_a_command_cannot_change_the_devices_that_the_next_one_gets(box):
    assert (await box.run("rm /dev/stdout || touch /dev/extra"))[1] != 0
    assert await box.ok("echo gone > /dev/null; echo shown > /dev/stdout; touch /dev/shm/a") == "shown\n"


async def test_a_command_has_the_same_privileges_in_a_kept_view_as_under_bubblewrap_itself(box):
    command = "id; grep -E '^(Cap|NoNewPrivs|Seccomp|SigIgn|SigBlk)' /proc/self/status; ls /proc/self/fd"
    in_kept_view = await box.ok(command)
    await stop_reusing_views(box)
    assert await box.ok(command) == in_kept_view
    assert "CapBnd:\t0000000000000000" in in_kept_view


async def test_commands_stay_confined_where_views_cannot_be_reused(box):
    put(box.home / "token")
    await stop_reusing_views(box)
    output, _ = await box.run(f"cat {box.home}/token; touch in {box.outside}/out")
    assert SECRET not in output
    assert (box.work / "in").exists() and not (box.outside / "out").exists()


async def test_a_command_does_not_see_the_terminals_of_a_background_job(box):
    keep_terminal_open = "import os, time; os.openpty(); open('opened', 'w'); time.sleep(400)"
    await box.ok(f"{python_command(keep_terminal_open)} & until test -e opened; do sleep 0.01; done")
    assert await box.ok("ls /dev/pts") == "ptmx\n"


async def test_a_command_cannot_take_terminals_away_from_the_next_one(box):
    await box.ok("chmod 0 /dev/pts/ptmx")
    await box.ok(python_command("import os; os.openpty()"))


@pytest.mark.parametrize("form", ["text", "long text", "program"])
async def test_a_program_can_start_its_own_process_session(box, form):
    text = python_command("import os; os.setsid()")
    commands = {"text": text, "long text": " " * 200_000 + f"exec {text}", "program": shlex.split(text)}
    await box.ok(commands[form])


async def test_setsid_gives_the_output_and_exit_code_of_its_program(box):
    setsid = needs.program("setsid")
    assert await box.run(f"{setsid} sh -c 'sleep 0.1; echo done; exit 3'") == ("done\n", 3)


async def test_a_command_has_a_parent_that_adds_nothing_to_its_output(box):
    assert await box.run("test -d /proc/$PPID && echo error >&2; kill -KILL $$") == ("error\n", 137)


async def test_a_repository_that_was_away_while_the_view_was_built_is_read_only_afterwards(box):
    git, away, once = box.work / ".git", box.work / "away", box.outside / "once"
    git.mkdir()
    bwrap = f'{needs.program("bwrap")} "$@"'
    without_repository = f"rm {once}; mv {git} {away}; {bwrap}; mv {away} {git}"
    put_script(box.outside / "bin/bwrap", f"#!/bin/sh\ntest -e {once} || exec {bwrap}\n{without_repository}")
    box.reopen(PATH=f"{box.outside}/bin:{os.environ['PATH']}")
    await box.ok("true", read_only=True)
    once.touch()
    await box.ok("true")
    assert not once.exists()
    assert (await box.run("touch .git/config"))[1] != 0


@pytest.mark.parametrize("drive_arrives", [False, True])
def test_a_view_is_not_kept_if_a_drive_was_mounted_while_it_was_built(box, drive_arrives):
    mount = f"mount -t tmpfs drive {box.work}" if drive_arrives else ""
    put_script(box.outside / "bwrap", f'#!/bin/sh\n{mount}\nexec {needs.program("bwrap")} "$@"')
    code = (
        "import sys; from otto.execution.sandbox.supervisor.bubblewrap import BubblewrapStarter\n"
        "spec = {'options': ['--ro-bind', '/', '/'], 'mount_points': ['/']}\n"
        "print(BubblewrapStarter(sys.argv[1])._current_view(spec) is not None)"
    )
    as_process_1 = [needs.program("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    command = [*as_process_1, sys.executable, "-c", code, box.outside / "bwrap"]
    kept = subprocess.check_output(command, text=True)
    assert kept.strip() == str(not drive_arrives)
