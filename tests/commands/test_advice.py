"""A message that can reach a chat never advises only a flag, or only a command that the chat doesn't have.

The packages below the front ends don't know where their errors are shown. So where one names `otto ...` or a
flag, it also names the slash command or the setting, or says that the command is for a terminal.
"""

import ast
import re
from pathlib import Path

import pytest

from otto.commands.registry import builtin_commands

PACKAGE = Path(__file__).parents[2] / "otto"

# No chat shows the messages of these.
NOT_IN_A_CHAT = (
    "cli/",
    "embed/",
    "evals/",
    "servers/websocket/",
    "servers/acp/launch.py",
    "setup/doctor/",
    # These serve `otto lessons` and `otto route --import`.
    "lessons/",
    "routing/outcomes.py",
)
# Each of these texts is allowed for the reason above it.
EXCEPTIONS = (
    # Only an unattended run refuses a call for lack of approval.
    "needs approval",
    # They describe how Otto was started, and advise nothing that the chat could do.
    "--container needs",
    "started with --no-verify",
    # These two go to the model.
    "with --add-dir",
    "Go on without it",
    # A command that Otto runs.
    "cargo test --workspace",
    # The title of the setup screen.
    "◉ otto setup",
)

SUBCOMMAND = r"otto (?:--resume|setup|doctor|route|sessions|undo|trust|permissions|lessons|usage)\b"
FLAG = (
    r"(?<![\w-])--(?:model|effort|trust|workspace|add-dir|resume|permissions|max-\w+|container|no-verify)\b"
)
SHORT_FLAG = r"(?:with|pass|or) `?-m\b"
COMMAND_LINE_ADVICE = re.compile(f"{SUBCOMMAND}|{FLAG}|{SHORT_FLAG}")
SLASH_COMMANDS = "|".join(command.name for command in builtin_commands())
WORKS_FROM_A_CHAT = re.compile(rf"(?<![\w/])/(?:{SLASH_COMMANDS})\b|in (?:a|another) terminal|\bsetting\b")


def texts_in(node):
    """The string literals in a syntax tree, without its docstrings. An f-string counts as one text."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def is_useless_in_a_chat(text):
    # A list of another program's options is no sentence, and nor is a regular expression.
    are_options = all(word.startswith("-") for word in text.split())
    is_sentence = " " in text and not are_options and not text.lstrip().startswith("(?")
    return is_sentence and bool(COMMAND_LINE_ADVICE.search(text)) and not WORKS_FROM_A_CHAT.search(text)


def test_advice_that_can_reach_a_chat_names_something_that_works_there():
    found = []
    for file in sorted(PACKAGE.rglob("*.py")):
        name = file.relative_to(PACKAGE).as_posix()
        if not name.startswith(NOT_IN_A_CHAT):
            texts = filter(is_useless_in_a_chat, texts_in(ast.parse(file.read_text("utf-8"))))
            found += [f"{name}: {text}" for text in texts if not any(known in text for known in EXCEPTIONS)]
    assert found == []


@pytest.mark.parametrize(
    ("text", "is_useless"),
    [
        ("Check the key, or run `otto setup`.", True),
        ("Name another with --workspace.", True),
        ("Pick another model with `-m ENDPOINT:MODEL`.", True),
        ("Check the key, or run `otto setup` (/setup in the chat).", False),
        ("Run `otto doctor` in a terminal to see why.", False),
    ],
)
def test_the_check_tells_advice_that_works_in_a_chat_from_advice_that_does_not(text, is_useless):
    assert is_useless_in_a_chat(text) == is_useless
