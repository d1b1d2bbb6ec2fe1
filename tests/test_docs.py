"""What the manual names exists, and what exists is in the manual."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import click
import pytest
from textual.app import App
from textual.binding import Binding
from textual.widgets import TextArea

from otto.cli.root import otto
from otto.commands.registry import COMMANDS
from otto.config.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
TEXTS = {page: page.read_text("utf-8") for page in PAGES}
MANUAL = "\n".join(TEXTS.values())
SOURCE = "\n".join(file.read_text("utf-8") for file in (ROOT / "otto").rglob("*.py"))
CONTEXT = click.Context(otto)
SUBCOMMANDS = {name: otto.get_command(CONTEXT, name) for name in otto.list_commands(CONTEXT)}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]+`", "", TEXTS[page])
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{file}#{anchor}"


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
    wanted += [f"/{command.name}" for command in COMMANDS]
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
    table = TEXTS[ROOT / "docs/configuration.md"].partition("## Settings")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", table)) == settings


def test_its_slash_commands_exist():
    names = {name for command in COMMANDS for name in (command.name, *command.aliases)}
    for page in (
        "reference/chat.md",
        "terminal.md",
        "reference/undo.md",
        "reference/permissions.md",
        "reference/verification.md",
        "modes.md",
    ):
        cells = re.findall(r"(?m)^\|([^|]*)\|", TEXTS[ROOT / "docs" / page])
        assert set(re.findall(r"`/([a-z]+)[` ]", " ".join(cells))) <= names, page


def test_the_chats_keys_are_bound():
    screens = "\n".join(file.read_text("utf-8") for file in (ROOT / "otto/tui").rglob("*.py"))
    bound = {key for keys in re.findall(r'"([a-z0-9+,]+)"', screens) for key in keys.split(",")}
    bound |= {
        App.COMMAND_PALETTE_BINDING,
        *(binding.key for binding in Binding.make_bindings(TextArea.BINDINGS)),
    }
    text = "\n".join(TEXTS[ROOT / "docs" / page] for page in ("reference/chat.md", "terminal.md"))
    cells = " ".join(re.findall(r"(?m)^\|([^|]*)\|", text))
    named = {key.lower() for key in re.findall(r"\b(?:(?:Ctrl|Alt|Shift)\+[A-Za-z]+|F\d)\b", cells)}
    assert len(named) > 15 and named - bound == set()
