"""Classifies a shell command: whether it only reads, changes the workspace or is irreversible.

It also splits the command into the parts that permission rules and the user's approvals apply to.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal

from otto.core.text import one_line
from otto.core.tools import Effect

# Commands are classified on the event loop, so these limits keep that quick.
_MAX_BYTES = 200_000
_MAX_HEREDOC_LINE = 1000
_MAX_NODES = 5000
_MAX_SCOPE_CHARS = 80


@dataclass(frozen=True)
class CommandClassification:
    """What is known about a command before it runs."""

    effect: Effect
    # The parts of the command line that may do more than read.
    changing_parts: tuple[str, ...]
    all_parts: tuple[str, ...]
    # Whether the command runs a program, and whether it may write files afterwards. `ToolOutput.ran` explains
    # the values.
    ran: Literal["", "first", "last"] = "first"
    # The texts that deny rules are matched against.
    deny_spellings: tuple[str, ...] = ()
    # Whether the command was parsed in full, without errors.
    is_parsed: bool = False
    # Whether `deny_spellings` covers every program that the command can run.
    has_all_spellings: bool = False

    def scopes(self, *, outside: bool = False) -> tuple[str, ...]:
        """The names of what the user approves by choosing "allow for this session" for this command.

        Inside the sandbox, only the parts that may do more than read need approval. Outside it every part
        does, because there even a part that only reads can find secrets.
        """
        if outside:
            return tuple(
                f"{command_scope(part)} outside the sandbox" for part in dict.fromkeys(self.all_parts)
            )
        return tuple(map(command_scope, self.changing_parts))


def classify_command(command: str, *, posix: bool = True) -> CommandClassification:
    """Classify a command. One that can't be parsed is taken to change the workspace.

    With `posix=False`, as for PowerShell, the bash parser is used only to spot irreversible commands.
    """
    unparsed = CommandClassification(Effect.WORKSPACE, (command,), (command,), deny_spellings=(command,))
    try:
        from otto.tools.shell.parser import ParseBudgetExceeded
    except ImportError:
        # tree-sitter isn't installed on Android.
        return unparsed
    try:
        return _classify_by_parsing(command, posix)
    except ParseBudgetExceeded:
        return unparsed


def _classify_by_parsing(command: str, posix: bool) -> CommandClassification:
    from otto.tools.shell.deny_matching import deny_spellings
    from otto.tools.shell.irreversible import has_irreversible_command
    from otto.tools.shell.parser import BashParser, limit_costly_syntax
    from otto.tools.shell.runs_program import when_program_runs
    from otto.tools.shell.split import parts_needing_approval, simple_commands

    parser = BashParser()
    source = command.encode(errors="replace")
    shortened = limit_costly_syntax(source[:_MAX_BYTES])
    if b"<<" in shortened:
        # The parser's time grows with the square of the length of a heredoc's line.
        shortened = b"\n".join(line[:_MAX_HEREDOC_LINE] for line in shortened.split(b"\n"))
    root = parser.parse(shortened)
    is_small = root.descendant_count <= _MAX_NODES
    is_exact = is_small and shortened == source

    changing_parts = parts_needing_approval(root, source) if posix and is_exact else None
    if changing_parts is None:
        changing_parts = [command]
        all_parts = [command]
    else:
        all_parts = simple_commands(root) or [command]
    if not changing_parts:
        effect = Effect.READ
    elif has_irreversible_command(root, parser):
        effect = Effect.IRREVERSIBLE
    else:
        effect = Effect.WORKSPACE
    spellings, has_all_spellings = deny_spellings(root, parser) if is_small else ([], False)
    return CommandClassification(
        effect=effect,
        changing_parts=tuple(dict.fromkeys(changing_parts)),
        all_parts=tuple(all_parts),
        ran=when_program_runs(root) if is_small else "first",
        deny_spellings=(command.strip(), *spellings),
        is_parsed=posix and is_small and len(source) <= _MAX_BYTES and not root.has_error,
        has_all_spellings=has_all_spellings and is_exact,
    )


def command_scope(text: str) -> str:
    """The name under which the approval of one command is shown to the user and stored in the log."""
    shown = one_line(text, _MAX_SCOPE_CHARS)
    if shown == text:
        return f"run `{text}`"
    # The hash keeps two commands that look alike when shortened from sharing one approval.
    return f"run `{shown}` ({hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]})"
