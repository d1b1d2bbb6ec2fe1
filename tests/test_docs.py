"""What the manual names exists, what exists is in the manual, and its examples run."""

import ast
import json
import os
import re
import shlex
import subprocess
import tomllib
from dataclasses import fields
from pathlib import Path

import click
import pytest
from textual.app import App
from textual.binding import Binding
from textual.widgets import TextArea

from otto.cli.root import otto
from otto.commands.registry import builtin_commands
from otto.config.home import Home
from otto.config.hooks import load_hooks
from otto.config.mcp_servers import load_user_servers
from otto.config.prices import load_prices
from otto.config.routes import load_routes
from otto.config.settings import Settings, load_settings
from tests.execution.processes import posix_only
from tests.support import episodes, needs, projects
from tests.support.proof import Proof, bash, criteria, criterion, mark, verdict
from tests.support.terminal import ENTER, ESC, QUIT, Terminal
from tests.support.vendor import Call, Say
from tests.support.world import OTTO

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
TEXTS = {page: page.read_text("utf-8") for page in PAGES}
MANUAL = "\n".join(TEXTS.values())
SOURCE = "\n".join(file.read_text("utf-8") for file in (ROOT / "otto").rglob("*.py"))
CONTEXT = click.Context(otto)
SUBCOMMANDS = {name: otto.get_command(CONTEXT, name) for name in otto.list_commands(CONTEXT)}
HOME = "\x1b[H"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def code_in(text):
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```", text)
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"(?ms)^```.*?^```", "", text))
    return [*spans, *(line for block in blocks for line in block.replace("\\\n", " ").splitlines())]


def flags_of(command):
    return {
        flag
        for parameter in command.get_params(CONTEXT)
        for flag in (*parameter.opts, *parameter.secondary_opts)
    }


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", TEXTS[DOCS / page])


def block_with(page, language, words):
    (block,) = [block for block in blocks(page, language) if words in block]
    return block


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", text))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the repository, as its file and its anchor."""
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]+`", "", TEXTS[page])
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose)
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def otto_commands(script):
    """The arguments of each `otto` command in a shell script, also after a pipe."""
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^(?:\w+=\S+ )*|\| |&& )otto($| .*)", line):
            words = shlex.split(found[1], comments=True)
            end = next((index for index, word in enumerate(words) if word in ("|", ">", "&&")), None)
            yield words[:end]


def parse(arguments):
    """Raises the usage error that the real command would, and runs nothing."""
    if arguments and arguments[0] in SUBCOMMANDS:
        SUBCOMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])
    else:
        click.Command("otto", params=otto.params).make_context("otto", arguments)


def shell(world, script):
    """Runs an example in the workspace, and returns its stdout. Every line must succeed."""
    path = os.pathsep.join([str(Path(OTTO).parent), world.env["PATH"]])
    result = subprocess.run(
        [needs.program("bash"), "-e", "-o", "pipefail", "-c", script],
        env=world.env | {"PATH": path},
        cwd=world.workspace,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8")))
    ]
    assert broken == []


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    in_folders = set(DOCS.glob("*/*.md"))
    assert in_folders and in_folders - {target for target, _ in links(index)} == set()


def test_only_the_internals_name_source_files():
    public = [page for page in DOCS.rglob("*.md") if page.parent.name in ("guides", "reference")]
    assert public and [page.name for page in public if re.search(r"(?<![.\w])otto/\w", TEXTS[page])] == []


@each_page
def test_the_source_files_that_it_names_exist(page):
    packages = "|".join(folder.name for folder in (ROOT / "otto").iterdir() if folder.is_dir())
    path = rf"(?:otto|tests|scripts|benchmarks|docs|{packages})/[\w/]+(?:\.py|\.toml|/)|docs/[\w/-]+\.md"
    named = [span for span in code_in(TEXTS[page]) if re.fullmatch(path, span)]
    if page.name in ("architecture.md", "extending.md", "one-prompt.md", "AGENTS.md"):
        assert named
    assert [
        name for name in named if not (ROOT / name).exists() and not (ROOT / "otto" / name).exists()
    ] == []


async def test_the_example_of_a_test_passes(world):
    example, _ = blocks("internals/testing.md", "text")
    names = {"Call": Call, "Say": Say}
    exec(example, names)
    await names["test_a_file_reaches_the_model"](world)


@pytest.mark.slow
@posix_only
async def test_the_example_of_an_episode_passes(world):
    _, example = blocks("internals/testing.md", "text")
    names = vars(episodes) | vars(projects) | {"bash": bash}
    exec(example, names)
    await names["test_a_failing_run_that_is_piped_to_tail_is_rejected"](world)


@each_page
def test_its_commands_and_their_flags_exist(page):
    for line in code_in(TEXTS[page]):
        if not (found := re.match(r"(?:\w+=\S+ )*otto( .*)", line)):
            continue
        words = shlex.split(re.split(r" [#|>&]", found[1].replace("\\|", "/"))[0])
        named = words[0] if words and re.fullmatch(r"[a-z][a-z-]+", words[0]) else None
        assert named is None or named in SUBCOMMANDS, line
        used = {word.partition("=")[0] for word in words if re.fullmatch(r"--?[a-z][\w=-]*", word)}
        assert used <= flags_of(SUBCOMMANDS[named] if named else otto), line


def test_every_command_flag_and_setting_is_in_the_manual():
    wanted = [f"otto {name}" for name in SUBCOMMANDS]
    wanted += [f"/{command.name}" for command in builtin_commands()]
    wanted += [f"`{setting.name}`" for setting in fields(Settings)]
    options = (p for command in SUBCOMMANDS.values() for p in command.params if isinstance(p, click.Option))
    absent = [option.opts for option in options if not any(flag in MANUAL for flag in option.opts)]
    assert [name for name in wanted if name not in MANUAL] + absent == []


def test_its_variables_and_settings_exist():
    settings = {setting.name for setting in fields(Settings)}
    variables = set(re.findall(r"\bOTTO_(?!TEST_)([A-Z_]+[A-Z])\b", MANUAL))
    assert {
        name for name in variables if name.lower() not in settings and f"OTTO_{name}" not in SOURCE
    } == set()
    table = TEXTS[DOCS / "reference/settings.md"].partition("## Settings")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", table)) == settings


def strings_in_source():
    """Every string literal in the package except docstrings, which nobody sees on screen."""
    for file in (ROOT / "otto").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield node.value


def test_the_messages_that_troubleshooting_quotes_are_in_the_source():
    quotes = re.findall(r'"([^"\n]+)"', TEXTS[DOCS / "troubleshooting.md"])
    strings = "\n".join(strings_in_source())
    assert len(quotes) > 15
    assert [quote for quote in quotes if not re.search(rf"\b{re.escape(quote)}\b", strings)] == []


def test_its_slash_commands_exist():
    names = {name for command in builtin_commands() for name in (command.name, *command.aliases)}
    cells = re.findall(r"(?m)^\|([^|]*)\|", MANUAL)
    # The sandbox's tables also have rows that start with a path.
    named = set(re.findall(r"`/([a-z]+)[` ]", " ".join(cells))) - {"tmp", "props"}
    assert len(named) > 25 and named - names == set()


def test_the_chats_keys_are_bound():
    screens = "\n".join(file.read_text("utf-8") for file in (ROOT / "otto/tui").rglob("*.py"))
    bound = {key for keys in re.findall(r'"([a-z0-9+,]+)"', screens) for key in keys.split(",")}
    bound |= {
        App.COMMAND_PALETTE_BINDING,
        *(binding.key for binding in Binding.make_bindings(TextArea.BINDINGS)),
    }
    text = TEXTS[DOCS / "reference/chat.md"]
    cells = " ".join(re.findall(r"(?m)^\|([^|]*)\|", text))
    named = {key.lower() for key in re.findall(r"\b(?:(?:Ctrl|Alt|Shift)\+[A-Za-z]+|F\d)\b", cells)}
    assert len(named) > 15 and named - bound == set()


def test_the_shell_examples_parse_as_real_commands(monkeypatch):
    # The files and folders in the examples are made up.
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: Path(value))
    examples = [
        (page.name, arguments)
        for page in PAGES
        for script in blocks(page, "sh")
        for arguments in otto_commands(script)
    ]
    refused = []
    for name, arguments in examples:
        try:
            parse(list(arguments))
        except click.UsageError as error:
            refused.append((name, arguments, error.format_message()))
    assert len(examples) > 60 and refused == []


def test_the_json_and_toml_examples_are_well_formed():
    read = [json.loads(block) for page in PAGES for block in blocks(page, "json")]
    read += [tomllib.loads(block) for page in PAGES for block in blocks(page, "toml")]
    assert len(read) > 10


def test_the_configuration_examples_load(world):
    home = Home.locate(world.env)
    config = world.home / "config.toml"

    config.write_text(block_with("reference/settings.md", "toml", "max_model_calls"))
    assert load_settings(home, {}).max_model_calls == 200
    config.write_text(block_with("guides/keep-secrets.md", "toml", "pass_env"))
    assert "DATABASE_URL" in load_settings(home, {}).pass_env
    config.write_text(block_with("guides/extend-otto.md", "toml", "[[hooks]]"))
    assert [hook.command for hook in load_hooks(config)] == ["./scripts/guard.sh"]
    config.write_text(block_with("guides/extend-otto.md", "toml", "[mcp."))
    assert [server.name for server in load_user_servers(config).servers] == ["files", "tracker"]

    for page, endpoint in (("reference/file-formats.md", "local"), ("guides/use-a-local-model.md", "here")):
        (world.home / "routes.json").write_text(block_with(page, "json", '"endpoints"'))
        assert list(load_routes(home).endpoints) == [endpoint]
    (world.home / "prices.json").write_text(block_with("reference/file-formats.md", "json", '"prices"'))
    assert "gateway:big" in load_prices(home)


@pytest.mark.slow
def test_the_examples_of_saved_files_can_be_imported(world):
    page = "reference/file-formats.md"
    (world.workspace / "lessons.json").write_text(block_with(page, "json", "otto-lessons"))
    (world.workspace / "session.json").write_text(block_with(page, "json", "otto-session"))
    (world.home / "workspaces.json").write_text(block_with(page, "json", '"everywhere"'))

    assert "every caller" in shell(world, "otto lessons --import lessons.json; otto lessons")
    assert "Which port?" in shell(world, "otto sessions --import session.json; otto sessions")
    assert "execute_bash(git push)" in shell(world, "otto permissions")


@pytest.mark.slow
def test_the_guides_examples_of_rules_and_checks_run(world):
    page = "guides/control-permissions.md"
    listed = shell(world, block_with(page, "sh", "--outside") + block_with(page, "sh", "--deny"))
    assert "execute_bash(git commit *)" in listed and "edit_file(migrations)" in listed
    assert "pytest -q" in shell(world, block_with("guides/check-the-work.md", "sh", "otto checks --add"))
    assert "1  uv run pytest" in shell(world, block_with("guides/check-the-work.md", "sh", "--tests"))


@pytest.mark.slow
def test_the_guides_example_of_an_evaluation_task_has_a_sound_checker(world):
    page = "guides/run-benchmarks.md"
    script = block_with(page, "sh", "prompt.txt") + block_with(page, "sh", "solution.sh")
    assert "1 of 1" in shell(world, script)


@pytest.mark.slow
def test_the_guides_examples_of_exporting_a_session_run(world):
    world.connect().vendor.respond = lambda request: Say("Port 8443.")
    shell(world, "otto run --no-verify 'Which port?'")
    shell(world, block_with("guides/manage-sessions.md", "sh", "--export"))
    assert "Port 8443." in (world.workspace / "notes.md").read_text("utf-8")
    assert len(json.loads(shell(world, "otto sessions --json"))) == 2


def test_python_examples_are_only_on_the_library_page():
    """The library's own tests run that page's examples, so one on another page would never be run."""
    pages = [page for page in DOCS.rglob("*.md") if page.parent.name != "internals"]
    assert [page.name for page in pages if blocks(page, "python")] == ["library.md"]


@pytest.fixture
def demo(world):
    """The project of "Getting started", and a model that fixes it as the page's receipt shows."""
    needs.program("bwrap")
    shell(world, block_with("getting-started.md", "sh", "mkdir"))
    world.workspace /= "otto-demo"
    world.vendor.models = ["claude-sonnet-5-5"]
    # Setup tests the key with a request that has no tools.
    world.vendor.intercept(lambda request: None if request.tool_names else Say("Hi."))
    world.vendor.script(
        Say(calls=[Call("read_file", {"path": "calc.py"})]),
        Say(calls=[Call("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"})]),
        bash("python3 check.py"),
        Say("It subtracted. Now it adds."),
    )
    wanted = criteria(criterion("fixed", "check.py passes"), criterion("record", "The fix is in calc.py"))
    Proof(world, wanted, verdict(mark("yes", 3), mark("yes", 2)))
    return world.workspace / "calc.py"


def words_by_line(text):
    """Without frames or spacing, which depend on the terminal's width."""
    lines = (" ".join(re.sub("[│╭╮╰╯├┤─]", " ", line).split()) for line in text.splitlines())
    return [line for line in lines if line]


def run_slash_command(chat, name):
    chat.send(name)
    chat.until(lambda: name in words_by_line(chat.text))
    chat.send(ENTER)


@pytest.mark.slow
def test_getting_started_leads_from_setup_to_a_receipt_and_an_undo(world, demo):
    task, receipt = blocks("getting-started.md", "text")
    with Terminal([OTTO], world.env, world.workspace, size=(100, 40)) as chat:
        chat.expect("Anthropic")
        chat.send("sk-ant-0123456789abcdef")
        chat.expect("•" * 23)
        chat.send(ENTER)
        chat.expect("chat_fast")
        chat.send(ENTER)
        chat.until(lambda: "chat_fast" not in chat.text and "claude-sonnet-5-5" in chat.text)
        chat.until(lambda: "auto" in chat.text.strip().splitlines()[0])

        chat.send(task.strip())
        chat.expect(task.strip())
        chat.send(ENTER)
        for line in words_by_line(receipt):
            chat.until(lambda line=line: line in "\n".join(words_by_line(chat.text)))
        assert "a + b" in demo.read_text()

        run_slash_command(chat, "/diff")
        chat.until(lambda: "VERIFIED" not in chat.text and "return a + b" in chat.text)
        chat.send(ESC)
        chat.expect("VERIFIED")
        run_slash_command(chat, "/undo")
        chat.expect("Cancel")
        # Without a key between them, Otto would take two quick Enters for one doubled press.
        chat.send(HOME + ENTER)
        chat.until(lambda: "a - b" in demo.read_text())
        chat.send(QUIT)
        assert chat.exit_code() == 0


@pytest.mark.slow
def test_getting_started_fixes_and_undoes_from_the_shell(world, demo):
    world.connect("anthropic")
    assert "Now it adds." in shell(world, block_with("getting-started.md", "sh", "otto run"))
    assert "a - b" in demo.read_text()
