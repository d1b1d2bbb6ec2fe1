"""What only the host executor does: cleaning up after a killed Otto, and choosing a shell."""

import asyncio
import os
import sys
import tempfile

import psutil
import pytest

from otto.execution.host import HostExecutor
from otto.execution.shells import CommandShell, find_program, windows_shell
from tests.execution.processes import eventually, is_running, posix_only, read_to_end

OTTO_STAND_IN = """
import asyncio, os, pathlib
from otto.execution.host import HostExecutor

async def main():
    executor = HostExecutor(os.environ)
    for command in ("sleep 400 & echo $!", "trap '' TERM; sleep 400 & echo $!; wait"):
        process = await executor.spawn(command, pathlib.Path.cwd())
        print(int(await process.read()), flush=True)
    await asyncio.sleep(400)

asyncio.run(main())
"""


@pytest.mark.slow
@posix_only
async def test_nothing_outlives_a_killed_otto():
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OTTO_STAND_IN, stdout=asyncio.subprocess.PIPE
    )
    pids = [int(await owner.stdout.readline()) for _ in range(2)]
    pids += [child.pid for child in psutil.Process(owner.pid).children()]
    owner.kill()
    await owner.wait()
    assert await eventually(lambda: not any(map(is_running, pids)))


@posix_only
async def test_close_leaves_no_process_descriptor_or_script(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    me = psutil.Process()
    children, descriptors = set(me.children()), me.num_fds()
    executor = HostExecutor(os.environ)
    for command in ("true", "sleep 400 &", ": " + "x" * 200_000):
        await read_to_end(await executor.spawn(command, tmp_path))
    with pytest.raises(FileNotFoundError):
        await executor.spawn(": " + "x" * 200_000, tmp_path / "gone")
    await executor.close()
    assert await eventually(lambda: set(me.children()) <= children and me.num_fds() <= descriptors)
    assert list(tmp_path.iterdir()) == []


@posix_only
async def test_commands_see_only_the_environment_given(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    executor = HostExecutor({"PATH": os.environ["PATH"], "MINE": "1"})
    output, _ = await read_to_end(await executor.spawn("env", tmp_path))
    await executor.close()
    assert b"MINE=1" in output
    assert b"made-up" not in output


@posix_only
def test_a_program_in_the_current_folder_is_never_found(tmp_path, monkeypatch):
    (tmp_path / "rg").touch(0o755)
    monkeypatch.chdir(tmp_path)
    assert find_program("rg", {"PATH": ".:"}) is None
    assert find_program("rg", {"PATH": str(tmp_path)}) == str(tmp_path / "rg")


WSL = r"C:\Windows\System32\bash.exe"


@pytest.mark.parametrize(
    ("files", "name", "program"),
    [
        ({WSL, r"D:\Git\cmd\git.exe", r"D:\Git\bin\bash.exe"}, "Git Bash", r"D:\Git\bin\bash.exe"),
        ({WSL, r"C:\Programs\Git\bin\bash.exe"}, "Git Bash", r"C:\Programs\Git\bin\bash.exe"),
        ({WSL, r"D:\Git\cmd\git.exe", r"C:\PS\pwsh.exe"}, "PowerShell", r"C:\PS\pwsh.exe"),
        ({WSL}, "PowerShell", r"C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe"),
    ],
)
def test_windows_prefers_git_bash_and_never_takes_wsl(files, name, program):
    environ = {"Path": r'C:\Windows\System32;"D:\Git\cmd";;C:\PS', "ProgramFiles": r"C:\Programs"}
    assert windows_shell(environ, files.__contains__) == CommandShell(name, program)


def test_git_bash_gets_its_command_in_a_script():
    shell = CommandShell("Git Bash", "bash.exe")
    assert shell.inline_argv("ls") is None
    assert shell.script_content('echo "é\\\\"\nls') == 'echo "é\\\\"\nls'.encode()
    assert shell.script_argv(r"C:\Temp\a.sh") == ["bash.exe", "C:/Temp/a.sh"]


def test_powershell_gets_a_utf8_script_and_never_prompts():
    shell = CommandShell("PowerShell", "pwsh.exe")
    argv, script = shell.script_argv("a" + shell.script_suffix), shell.script_content("echo é # note")
    assert argv[-2:] == ["-File", "a.ps1"]
    assert {"-NoProfile", "-NonInteractive"} <= set(argv)
    assert script.startswith(b"\xef\xbb\xbf")
    assert "\necho é # note\n".encode() in script
