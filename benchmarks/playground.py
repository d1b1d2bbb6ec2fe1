"""A throwaway world for the monkey and the soak: a furnished workspace, a lively vendor, and a fence."""

import gc
import json
import os
import random
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from otto.commands.builtin import export as export_command
from otto.core.errors import ConfigError, OttoError
from otto.runtime.session import AgentSession
from otto.setup import connect
from otto.tui import core_client
from otto.tui.dialogs import folder
from tests.support.proof import bash, criteria, mark, verdict, write
from tests.support.vendor import Call, Fail, FakeVendor, Raw, Say
from tests.support.world import World

ODD = "[bold]x[/] [/nope] \x1b[2J\x07 漢字 👩‍👩‍👧 e\u0301 \u202eabc\ttab " + "w" * 130
ANSWERS = (
    "Done.",
    "## Result\n\n- one **bold**\n  - two `code`\n\n> quoted\n\n```python\ndef f(x):\n    return x\n```\n",
    "| a | b | c | d |\n|---|---|---|---|\n| 漢字 | a long cell of text | 3 | 4 |\n\n---\n1. [link](x)",
    "A line of prose that wraps in a narrow terminal.\n\n" * 25,
    ODD,
)
FAULTS = (Fail(500), Fail(429, retry_after=0), Fail(400, ODD), Say("Half", then="cut"), Raw("data: {\n\n"))
SHELL = ("echo hello", "echo failing; exit 3", "printf '\\033[31mred\\n%.0s' 1 2 3", "seq 300")
FILES = {
    "notes.md": "# Notes\n",
    "src/my app.py": "print('hi')\n",
    "src/[b]漢.txt": ODD,
    ".claude/skills/greet/SKILL.md": "---\nname: greet\ndescription: Say hello.\n---\nSay hello.\n",
    ".claude/skills/broken/SKILL.md": "no front matter",
    ".claude/commands/review.md": "Review $ARGUMENTS\n",
    ".agents/hooks.toml": '[[hooks]]\non = "turn_end"\ncommand = "true"\n',
    ".mcp.json": json.dumps({"mcpServers": {"dead": {"command": "false"}}}),
}


class Model:
    """Each reply is drawn from the seed. A `lively` one takes time, and may never end."""

    def __init__(self, vendor, seed, lively):
        self._vendor, self._lively = vendor, lively
        self._work, self._aside = random.Random(f"work {seed}"), random.Random(f"aside {seed}")

    def __call__(self, seen):
        # They would be counted as Otto's memory.
        self._vendor.requests.clear()
        if "set_criteria" in seen.tool_names:
            return criteria("The notes are written", ODD[:60])
        if "give_verdict" in seen.tool_names:
            return verdict(mark(self._aside.random() < 0.8, 1), mark(True, 1))
        if "save_lessons" in seen.tool_names:
            return Say(calls=[Call("save_lessons", {"lessons": []})])
        return self._step(self._work) if seen.tool_names else Say("In short: notes were written.")

    def _step(self, dice):
        delay = 0.01 * self._lively
        text = Say(dice.choice(ANSWERS), dice.choice(("", ODD)), chunk=40, delay=delay)
        steps = (
            (50, text),
            (12, write(dice.choice(("notes.md", "src/new.py")), f"{dice.choice(ANSWERS)}\n{dice.random()}")),
            (10, bash(dice.choice(SHELL))),
            (8, Say(calls=[Call("read_file", {"path": name}) for name in ("notes.md", "missing")])),
            (3, Say(calls=[Call("ask_user", {"question": ODD, "choices": ["One", ODD[:40]]})])),
            (2, Say(calls=[Call("no_such_tool", "{")])),
            (10, dice.choice(FAULTS)),
            (3 * self._lively, Say("Thinking it over", then="hang")),
        )
        return dice.choices([step for _, step in steps], [weight for weight, _ in steps])[0]


class Fence:
    """Keeps what is typed at random inside `root`. It lasts as long as the process, so use a new one."""

    def __init__(self):
        self.root = self.vendor = None
        self.breaches = []
        sys.addaudithook(self._audit)

    def holds(self, path):
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def _audit(self, event, arguments):
        """The last resort, which no run should reach."""
        if not self.root:
            return
        if event == "socket.connect":
            allowed = arguments[1] == ("127.0.0.1", self.vendor.port)
        elif event == "socket.getaddrinfo":
            allowed = arguments[0] in ("127.0.0.1", b"127.0.0.1")
        elif (
            event == "open" and not isinstance(arguments[0], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            path = os.fsdecode(arguments[0])
            allowed = path == os.devnull or self.holds(path)
        else:
            return
        if not allowed:
            self.breaches.append(f"{event} {arguments}")
            raise PermissionError(13, "Outside the playground")

    def stand_ins(self):
        """For each way in which typed text becomes a command, a path or an address."""
        shell, export, move_to = (
            core_client.run_shell_command,
            export_command.write_export,
            AgentSession.move_to,
        )
        endpoint_from_form, is_folder = connect.endpoint_from_form, folder._is_folder

        def inside(path):
            if not self.holds(path):
                raise ConfigError("That is outside the playground.")
            return path

        def endpoint(draft, config):
            found = None if draft.option.kind == "served" else endpoint_from_form(draft, config)
            if not (found and found.base_url.startswith(f"{self.vendor.url}/")):
                raise ConfigError("That is outside the playground.")
            return found

        async def no_clipboard():
            raise OttoError("The playground has no clipboard.")

        def subfolders(path, prefix, listed=folder._subfolders):
            if not self.holds(path):
                raise PermissionError(13, "Outside the playground")
            return listed(path, prefix)

        return (
            patch.object(
                core_client,
                "run_shell_command",
                lambda s, typed, emit: shell(s, SHELL[len(typed) % 4], emit),
            ),
            patch.object(export_command, "write_export", lambda archive, file: export(archive, inside(file))),
            patch.object(AgentSession, "move_to", lambda s, path, emit: move_to(s, inside(path), emit)),
            patch.object(connect, "endpoint_from_form", endpoint),
            patch.object(folder, "_is_folder", lambda path: is_folder(path) and self.holds(path)),
            patch.object(folder, "_subfolders", subfolders),
            patch("otto.tui.chat.clipboard.read_clipboard", no_clipboard),
            patch("otto.tui.app._copy_natively", lambda text: None),
        )


@contextmanager
def playground(fence, seed, lively):
    """The app is headless in it, so it never opens an editor or suspends."""
    sys.dont_write_bytecode = True
    # As the command line does.
    gc.set_threshold(100_000, 20, 100)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="otto-play-"))).resolve()
        vendor = stack.enter_context(FakeVendor())
        vendor.respond = Model(vendor, seed, lively)
        world = World(root, vendor, verify=False, permissions="full").connect()
        for name, text in FILES.items():
            (world.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (world.workspace / name).write_text(text, encoding="utf-8")
        (scratch := root / "tmp").mkdir()
        world.env["TMPDIR"] = str(scratch)
        for change in (
            patch.dict(os.environ, world.env, clear=True),
            patch.object(tempfile, "tempdir", str(scratch)),
            *fence.stand_ins(),
        ):
            stack.enter_context(change)
        stack.callback(os.chdir, Path.cwd())
        os.chdir(world.workspace)
        fence.root, fence.vendor = root, vendor
        stack.callback(setattr, fence, "root", None)
        yield world
        assert not fence.breaches, f"Something reached for the outside: {fence.breaches}"
        assert not vendor.rejections, f"The vendor refused a request: {vendor.rejections}"
        log = world.home / "logs" / "errors.log"
        assert not log.exists(), f"There was an internal error:\n{log.read_text()}"
