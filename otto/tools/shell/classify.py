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
_SCOPE_CHARS = 80


@dataclass(frozen=True)
class CommandClassification:
    """`changing` has the parts that may do more than read, and `each` all the parts.

    `programs` is for deny rules, and is whole only if `known`.
    """

    effect: Effect
    changing: tuple[str, ...]
    each: tuple[str, ...]
    ran: Literal["", "first", "last"] = "first"
    programs: tuple[str, ...] = ()
    parsed: bool = False
    known: bool = False

    def scopes(self, *, outside: bool = False) -> tuple[str, ...]:
        """Outside the sandbox even a part that only reads can find what it shouldn't."""
        if outside:
            return tuple(f"{scope(text)} outside the sandbox" for text in dict.fromkeys(self.each))
        return tuple(map(scope, self.changing))


def judge(command: str, *, posix: bool = True) -> CommandClassification:
    """Without `posix`, the grammar is only a guide to outward acts."""
    unread = CommandClassification(Effect.WORKSPACE, (command,), (command,), programs=(command,))
    try:
        from otto.tools.shell.split import ParseBudgetExceeded
    except ImportError:
        return unread
    try:
        return _by_grammar(command, posix)
    except ParseBudgetExceeded:
        return unread


def _by_grammar(command: str, posix: bool) -> CommandClassification:
    from otto.tools.shell import deny_matching, runs_program, split

    grammar = split.BashParser()
    source = command.encode(errors="replace")
    parsed = split.tamed(source[:_MAX_BYTES])
    if b"<<" in parsed:
        # The grammar's time is quadratic in the length of a heredoc's line.
        parsed = b"\n".join(line[:_MAX_HEREDOC_LINE] for line in parsed.split(b"\n"))
    root = grammar.parse(parsed)
    small = root.descendant_count <= _MAX_NODES
    whole = parsed == source and small
    texts = split.needing_approval(root, source) if posix and whole else None
    effect = (
        Effect.READ
        if texts == []
        else Effect.IRREVERSIBLE
        if split.reaches_out(root, grammar)
        else Effect.WORKSPACE
    )
    programs, known = deny_matching.spellings(root, grammar) if small else ([], False)
    return CommandClassification(
        effect,
        tuple(dict.fromkeys([command] if texts is None else texts)),
        tuple((texts is not None and deny_matching.simple_commands(root)) or [command]),
        runs_program.runs(root) if small else "first",
        (command.strip(), *programs),
        parsed=posix and small and len(source) <= _MAX_BYTES and not root.has_error,
        known=known and whole,
    )


def scope(text: str) -> str:
    shown = one_line(text, _SCOPE_CHARS)
    if shown == text:
        return f"run `{text}`"
    # Two commands that look alike when shortened must not share a scope.
    return f"run `{shown}` ({hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]})"
