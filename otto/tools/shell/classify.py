"""A command's effect, and what allowing it would cover."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from otto.core.text import one_line
from otto.core.tools import Effect

# Judging happens on the event loop.
_MAX_BYTES = 200_000
_MAX_HEREDOC_LINE = 1000
_MAX_NODES = 5000
_MAX_SCOPE_CHARS = 80


@dataclass(frozen=True)
class CommandClassification:
    """`changing` has the parts that may do more than read, and `each` all the parts.

    `programs` is for deny rules, and is whole only if `known`.
    """

    effect: Effect
    changing_parts: tuple[str, ...]
    all_parts: tuple[str, ...]
    ran: Literal["", "first", "last"] = "first"
    deny_spellings: tuple[str, ...] = ()
    parsed: bool = False
    known: bool = False

    def scopes(self, *, outside: bool = False) -> tuple[str, ...]:
        """Outside the sandbox even a part that only reads can find what it shouldn't."""
        if outside:
            return tuple(
                f"{command_scope(text)} outside the sandbox" for text in dict.fromkeys(self.all_parts)
            )
        return tuple(map(command_scope, self.changing_parts))


def classify_command(command: str, *, posix: bool = True) -> CommandClassification:
    """Without `posix`, the grammar is only a guide to outward acts."""
    unparsed = CommandClassification(Effect.WORKSPACE, (command,), (command,), deny_spellings=(command,))
    try:
        from otto.tools.shell.split import ParseBudgetExceeded
    except ImportError:
        return unparsed
    try:
        return _classify_by_parsing(command, posix)
    except ParseBudgetExceeded:
        return unparsed


def _classify_by_parsing(command: str, posix: bool) -> CommandClassification:
    from otto.tools.shell import deny_matching, runs_program, split

    parser = split.BashParser()
    source = command.encode(errors="replace")
    parsed = split.limit_costly_syntax(source[:_MAX_BYTES])
    if b"<<" in parsed:
        # The grammar's time is quadratic in the length of a heredoc's line.
        parsed = b"\n".join(line[:_MAX_HEREDOC_LINE] for line in parsed.split(b"\n"))
    root = parser.parse(parsed)
    small = root.descendant_count <= _MAX_NODES
    whole = parsed == source and small
    texts = split.parts_needing_approval(root, source) if posix and whole else None
    effect = (
        Effect.READ
        if texts == []
        else Effect.IRREVERSIBLE
        if split.has_irreversible_command(root, parser)
        else Effect.WORKSPACE
    )
    deny_spellings, known = deny_matching.deny_spellings(root, parser) if small else ([], False)
    return CommandClassification(
        effect,
        tuple(dict.fromkeys([command] if texts is None else texts)),
        tuple((texts is not None and deny_matching.simple_commands(root)) or [command]),
        runs_program.when_program_runs(root) if small else "first",
        (command.strip(), *deny_spellings),
        parsed=posix and small and len(source) <= _MAX_BYTES and not root.has_error,
        known=known and whole,
    )


def command_scope(text: str) -> str:
    shown = one_line(text, _MAX_SCOPE_CHARS)
    if shown == text:
        return f"run `{text}`"
    # Two commands that look alike when shortened must not share a scope.
    return f"run `{shown}` ({hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]})"
