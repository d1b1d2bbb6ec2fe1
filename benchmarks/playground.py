"""A temporary world for the monkey and soak benchmarks, in which random input can do no harm.

It has a workspace with sample files, a model that replies at random, and a guard that keeps Otto from
writing outside the world or reaching any server but the fake vendor.
"""

import gc
import json
import os
import random
import re
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from otto.commands.builtin import export as export_command
from otto.core.errors import ConfigError, OttoError
from otto.presentation import session_export
from otto.runtime import chosen_tests
from otto.runtime.session import AgentSession
from otto.setup import connect
from otto.tui import core_client
from otto.tui.dialogs import folder
from otto.verification.proofs import PROOFS
from tests.support.proof import bash, criteria, criterion, data_in, mark, verdict, write
from tests.support.vendor import Call, Fail, FakeVendor, Raw, Say
from tests.support.world import World

# Markup, terminal escapes, wide and combining characters, a direction override, and a very long word.
AWKWARD_TEXT = "[bold]x[/] [/nope] \x1b[2J\x07 漢字 👩‍👩‍👧 e\u0301 \u202eabc\ttab " + "w" * 130
ANSWERS = (
    "Done.",
    "## Result\n\n- one **bold**\n  - two `code`\n\n> quoted\n\n```python\ndef f(x):\n    return x\n```\n",
    "| a | b | c | d |\n|---|---|---|---|\n| 漢字 | a long cell of text | 3 | 4 |\n\n---\n1. [link](x)",
    "A line of prose that wraps in a narrow terminal.\n\n" * 25,
    AWKWARD_TEXT,
)
VENDOR_FAULTS = (
    Fail(500),
    Fail(429, retry_after=0),
    Fail(400, AWKWARD_TEXT),
    Say("Half", then="cut"),
    Raw("data: {\n\n"),
)
# The text of the reply that never ends.
HANGING_TEXT = "Thinking it over"
HARMLESS_COMMANDS = ("echo hello", "echo failing; exit 3", "printf '\\033[31mred\\n%.0s' 1 2 3", "seq 300")
FILES = {
    "notes.md": "# Notes\n",
    "src/my app.py": "print('hi')\n",
    "src/[b]漢.txt": AWKWARD_TEXT,
    ".claude/skills/greet/SKILL.md": "---\nname: greet\ndescription: Say hello.\n---\nSay hello.\n",
    ".claude/skills/broken/SKILL.md": "no front matter",
    ".claude/commands/review.md": "Review $ARGUMENTS\n",
    ".agents/hooks.toml": '[[hooks]]\non = "turn_end"\ncommand = "true"\n',
    ".mcp.json": json.dumps({"mcpServers": {"dead": {"command": "false"}}}),
}


class RandomModel:
    """Answers the fake vendor's requests with replies that are chosen by the seed.

    With `slow_replies`, a reply takes time to stream, and some never end.
    """

    def __init__(self, vendor, seed, slow_replies):
        self._vendor = vendor
        self._slow_replies = slow_replies
        self._worker_rng = random.Random(f"work {seed}")
        self._judge_rng = random.Random(f"aside {seed}")

    def __call__(self, request):
        # The vendor runs in Otto's process, so requests that it kept would count as Otto's memory.
        self._vendor.requests.clear()
        if "set_criteria" in request.tool_names:
            return criteria(
                criterion(self._judge_rng.choice(PROOFS), "The notes are written"), AWKWARD_TEXT[:60]
            )
        if "give_verdict" in request.tool_names:
            steps = re.findall(r"^Step (\d+):", data_in(request, "the steps"), re.MULTILINE)[-2:]
            return verdict(mark(self._judge_rng.random() < 0.8, *steps), mark(True, *steps))
        if "save_lessons" in request.tool_names:
            return Say(calls=[Call("save_lessons", {"lessons": []})])
        if request.tool_names:
            return self._worker_reply()
        return Say("In short: notes were written.")

    def _worker_reply(self):
        rng = self._worker_rng
        delay = 0.01 if self._slow_replies else 0
        text = Say(rng.choice(ANSWERS), rng.choice(("", AWKWARD_TEXT)), chunk=40, delay=delay)
        weighted_steps = [
            (50, text),
            (12, write(rng.choice(("notes.md", "src/new.py")), f"{rng.choice(ANSWERS)}\n{rng.random()}")),
            (10, bash(rng.choice(HARMLESS_COMMANDS))),
            (12, _write_and_check(f"out/{rng.randrange(1000)}.txt")),
            (8, Say(calls=[Call("read_file", {"path": name}) for name in ("notes.md", "missing")])),
            (
                3,
                Say(
                    calls=[
                        Call("ask_user", {"question": AWKWARD_TEXT, "choices": ["One", AWKWARD_TEXT[:40]]})
                    ]
                ),
            ),
            (2, Say(calls=[Call("no_such_tool", "{")])),
            (10, rng.choice(VENDOR_FAULTS)),
        ]
        if self._slow_replies:
            weighted_steps.append((3, Say(HANGING_TEXT, then="hang")))
        weights, steps = zip(*weighted_steps, strict=True)
        return rng.choices(steps, weights)[0]


def _write_and_check(path):
    """A new file, and a check that fails without it. With this, a turn can be verified."""
    return Say(calls=[*write(path, "x").calls, *bash(f"test -f {path}").calls])


class PlaygroundGuard:
    """Keeps the effects of random input inside the folder `root`, and on the fake vendor.

    It installs an audit hook that can't be removed, so a benchmark that uses it needs its own process.
    """

    def __init__(self):
        self.root = self.vendor = None
        self.violations = []
        sys.addaudithook(self._audit)

    def contains(self, path):
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def _audit(self, event, arguments):
        """Refuse and record any write or connection outside. This catches what `patches` misses."""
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
            allowed = path == os.devnull or self.contains(path)
        else:
            return
        if not allowed:
            self.violations.append(f"{event} {arguments}")
            raise PermissionError(13, "Outside the playground")

    def patches(self):
        """Patches for each place where Otto turns typed text into a command, a path or an address."""
        real_run_shell_command = core_client.run_shell_command
        real_correct_tests = chosen_tests.correct_tests
        real_write_export = session_export.write_export
        real_move_to = AgentSession.move_to
        real_endpoint_from_form = connect.endpoint_from_form
        real_is_folder = folder._is_folder
        real_subfolders = folder._subfolders

        def require_inside(path):
            if not self.contains(path):
                raise ConfigError("That is outside the playground.")
            return path

        def run_harmless_command(session, typed, emit):
            return real_run_shell_command(
                session, HARMLESS_COMMANDS[len(typed) % len(HARMLESS_COMMANDS)], emit
            )

        def correct_tests(home, workspace, typed):
            return real_correct_tests(home, workspace, ["test -s notes.md"])

        def write_export(archive, file):
            return real_write_export(archive, require_inside(file))

        def move_to(session, path, emit):
            return real_move_to(session, require_inside(path), emit)

        def endpoint_from_form(form, config):
            if form.option.kind != "served":
                endpoint = real_endpoint_from_form(form, config)
                if endpoint.base_url.startswith(f"{self.vendor.url}/"):
                    return endpoint
            raise ConfigError("That is outside the playground.")

        def subfolders(path, prefix):
            if not self.contains(path):
                raise PermissionError(13, "Outside the playground")
            return real_subfolders(path, prefix)

        async def no_clipboard():
            raise OttoError("The playground has no clipboard.")

        return (
            patch.object(core_client, "run_shell_command", run_harmless_command),
            patch.object(chosen_tests, "correct_tests", correct_tests),
            patch.object(export_command, "write_export", write_export),
            # The session browser imports it from here when it exports.
            patch.object(session_export, "write_export", write_export),
            patch.object(AgentSession, "move_to", move_to),
            patch.object(connect, "endpoint_from_form", endpoint_from_form),
            patch.object(folder, "_is_folder", lambda path: real_is_folder(path) and self.contains(path)),
            patch.object(folder, "_subfolders", subfolders),
            patch("otto.tui.chat.clipboard.read_clipboard", no_clipboard),
            patch("otto.tui.app._copy_natively", lambda text: None),
        )


@contextmanager
def playground(guard, seed, slow_replies):
    """Yield a guarded `World`. At the end, check that no request was refused and no error was logged.

    The app is headless here, so it never opens an editor or suspends itself.
    """
    sys.dont_write_bytecode = True
    # The `otto` command sets the same thresholds.
    gc.set_threshold(100_000, 20, 100)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="otto-play-"))).resolve()
        vendor = stack.enter_context(FakeVendor())
        vendor.respond = RandomModel(vendor, seed, slow_replies)
        world = World(root, vendor, verify=False, permissions="full").connect()
        for name, text in FILES.items():
            (world.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (world.workspace / name).write_text(text, encoding="utf-8")
        scratch = root / "tmp"
        scratch.mkdir()
        world.env["TMPDIR"] = str(scratch)
        for change in (
            patch.dict(os.environ, world.env, clear=True),
            patch.object(tempfile, "tempdir", str(scratch)),
            *guard.patches(),
        ):
            stack.enter_context(change)
        stack.callback(os.chdir, Path.cwd())
        os.chdir(world.workspace)
        guard.root = root
        guard.vendor = vendor
        stack.callback(setattr, guard, "root", None)
        yield world
        assert not guard.violations, f"Otto tried to leave the playground: {guard.violations}"
        assert not vendor.rejections, f"The vendor refused a request: {vendor.rejections}"
        log = world.home / "logs" / "errors.log"
        assert not log.exists(), f"There was an internal error:\n{log.read_text()}"
