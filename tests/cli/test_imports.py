"""What each way of starting Otto imports. Unlike a timing, this is the same on any machine."""

import subprocess
import sys
from importlib.util import find_spec

from tests.support.proof import Proof, criteria
from tests.support.vendor import Say

LAZY_MODULES = (
    "otto.context.summaries",
    "otto.documents",
    "otto.extensions.mcp",
    "otto.files.diffs",
    "otto.files.edits",
    "otto.files.encoding",
    "otto.files.search",
    "otto.lessons.extract",
    "otto.masking.unmasking",
    "otto.sessions.search",
    "otto.snapshots.change_finder",
    "otto.snapshots.restore.plan",
    "otto.snapshots.scan",
    "otto.tracing",
    "otto.turn.attachments",
    "otto.verification.judge",
)


def imported_modules(world, code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    done = subprocess.run([sys.executable, "-c", script], env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_help_imports_nothing_but_the_command_line(world):
    modules = imported_modules(world, "sys.argv[1:] = ['--help']; import otto.cli; otto.cli.main()")
    assert {name.split(".")[1] for name in modules if name.startswith("otto.")} == {"cli"}
    assert not modules & {"asyncio", "textual", "httpx2"}


def test_the_first_frame_needs_no_core_and_no_parser(world):
    modules = imported_modules(world, "import otto.cli, otto.tui.launch")
    whole_packages = ("otto.cli", "otto.config", "otto.core", "otto.tui")
    others = {name for name in modules if name.startswith("otto.") and not name.startswith(whole_packages)}
    assert others == {
        "otto.commands",
        "otto.commands.command",
        "otto.commands.composing",
        "otto.execution",
        "otto.execution.terminal_suspend",
        "otto.presentation",
        "otto.presentation.receipts",
        "otto.presentation.reply_assembler",
        "otto.presentation.session_figures",
        "otto.presentation.wording",
        "otto.storage",
        "otto.storage.atomic_files",
        "otto.storage.crash_log",
        "otto.storage.disk_space",
    }
    assert not modules & {"otto.tui.core_client", "otto.tui.frontend", "otto.tui.dialogs"}
    assert not modules & {"httpx2", "pydantic", "dotenv", "sqlite3", "markdown_it", "jsonschema"}


def test_a_plain_answer_needs_no_ui_and_no_validator(world):
    Proof(world.connect(), criteria(kind="chat"))
    world.vendor.script(Say("Hello."))
    modules = imported_modules(world, "sys.argv[1:] = ['run', 'hi']; import otto.cli; otto.cli.main()")
    assert "httpx2" in modules
    assert not modules & {"textual", "pydantic", "jsonschema", "tree_sitter", "PIL", "yaml", "psutil"}
    assert all(map(find_spec, LAZY_MODULES))
    assert not modules & set(LAZY_MODULES)
