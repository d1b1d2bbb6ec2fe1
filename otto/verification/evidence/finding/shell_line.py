"""Reading a shell command line as a flat list of pipelines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_COMMAND_BYTES = 200_000
MAX_COMMAND_NODES = 20_000

_OPERATORS = ("&&", "||", ";", "&", "|", "|&")
_SEQUENCES = ("program", "list", "pipeline", "do_group", "else_clause")
_WRITING_OPERATORS = (">", ">>", "&>", "&>>", ">|")
# The start of a here-document, such as `<<EOF`.
_DOCUMENT = rb"""(?<!<)<<-? ?(?:'\w++'|"\w++"|\w++)"""
# Up to four redirections of output, such as ` >log 2>&1`.
_OUTPUTS = rb"(?: ++[12&]?>[>&]? ?[^\s|&;<>()]++){1,4}+"
# A here-string, such as `<<< "text"`.
_STRING = rb"""<<< ?(?:'[^'\n]*+'|"[^"\n]*+"|\w++)"""
# Valid lines that the grammar can't read, each with a form that it can.
_REWRITES = (
    # `<<EOF 2>&1 | tail` becomes `2>&1 <<EOF | tail`.
    (rb"(%s)(%s) *+(?=\|)" % (_DOCUMENT, _OUTPUTS), rb"\2 \1 "),
    # `<<EOF; next` becomes `<<EOF && next`.
    (rb"(%s(?:%s)?) *+;" % (_DOCUMENT, _OUTPUTS), rb"\1 &&"),
    # `>log <<< text` becomes `<<< text >log`.
    (rb"(?<! )(%s) (%s)" % (_OUTPUTS, _STRING), rb" \2\1"),
)


class Redirection(NamedTuple):
    """A redirection, such as `2> log`."""

    text: str
    operator: str
    # The word after the operator.
    target: str

    @property
    def is_input(self) -> bool:
        return self.operator.startswith("<")

    @property
    def writes_file(self) -> bool:
        return self.operator in _WRITING_OPERATORS and not self.target.startswith("/dev/")


@dataclass
class ShellCommand:
    """One command of a pipeline."""

    # Its words as shell text, starting with any variables. A compound command is one word.
    words: list[str]
    # "command", or the grammar's name for other syntax, such as "subshell" or "for_statement".
    syntax: str = "command"
    redirections: list[Redirection] = field(default_factory=list)
    # The lines of its here-documents, each with its closing word, and with a line break before each line.
    documents: str = ""
    # What a group or a loop runs. For an `if`, the condition.
    body: list[ShellPipeline] = field(default_factory=list)
    # What an `if` runs when its condition holds.
    then: list[ShellPipeline] = field(default_factory=list)
    # The start of a `for` loop, such as `for name in a b`.
    heading: str = ""

    @property
    def text(self) -> str:
        return " ".join([*self.words, *(redirection.text for redirection in self.redirections)])


@dataclass
class ShellPipeline:
    """Commands that are joined by pipes. Most pipelines have only one."""

    # The operator before it: `;`, `&&` or `||`.
    joiner: str
    commands: list[ShellCommand] = field(default_factory=list)
    is_negated: bool = False
    is_background: bool = False


def parse_line(line: str) -> list[ShellPipeline]:
    """The pipelines of a command line. There are none if it is too large or has a syntax error."""
    try:
        from otto.tools.shell.parser import BashParser, ParseBudgetExceeded, limit_costly_syntax
    except ImportError:
        # tree-sitter isn't installed on Android.
        is_plain = not any(char in line for char in "\n\\'\"`$;&|<>()#")
        return [ShellPipeline(";", [ShellCommand(line.split())])] if is_plain and line.split() else []
    source = line.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace")
    if len(source) > MAX_COMMAND_BYTES or b"\0" in source or limit_costly_syntax(source) != source:
        return []
    try:
        root = BashParser().parse(source)
        if root.has_error:
            for pattern, replacement in _REWRITES:
                source = re.sub(pattern, replacement, source)
            root = BashParser().parse(source)
        if root.has_error or root.descendant_count > MAX_COMMAND_NODES:
            return []
        return _LineReader(source).pipelines([root])
    except (ParseBudgetExceeded, RecursionError):
        return []


def all_commands(pipelines: list[ShellPipeline]) -> Iterator[ShellCommand]:
    """Every command in order, including those in groups, loops and conditions."""
    for pipeline in pipelines:
        for command in pipeline.commands:
            yield command
            yield from all_commands([*command.body, *command.then])


class _LineReader:
    """Turns the syntax tree into pipelines.

    The tree can nest a list in a pipeline, or put the rest of a line in a here-document. So the commands and
    operators are first put in the order of the text, and then grouped as bash groups them.
    """

    def __init__(self, source: bytes) -> None:
        self._source = source

    def pipelines(self, nodes: list[Node]) -> list[ShellPipeline]:
        pipelines: list[ShellPipeline] = []
        operator, is_negated = ";", False
        for item in (item for node in nodes for item in self._items(node)):
            if isinstance(item, ShellCommand):
                if not (pipelines and operator in ("|", "|&")):
                    pipelines.append(ShellPipeline(operator, is_negated=is_negated))
                elif operator == "|&":
                    pipelines[-1].commands[-1].redirections.append(Redirection("2>&1", ">&", "1"))
                pipelines[-1].commands.append(item)
                operator, is_negated = ";", False
            elif item == "!":
                is_negated = True
            elif item == "&":
                pipelines[-1].is_background = True
            else:
                operator = item
        return pipelines

    def _items(self, node: Node) -> list[ShellCommand | str]:
        """The commands and operators of a node."""
        if node.type in _OPERATORS or node.type == "!":
            return [node.type]
        if not node.is_named or node.type == "comment":
            return []
        if node.type in _SEQUENCES or node.type == "negated_command":
            return [item for child in node.children for item in self._items(child)]
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            items: list[ShellCommand | str] = self._items(body) if body else [ShellCommand([":"])]
            last = [item for item in items if isinstance(item, ShellCommand)][-1]
            for child in node.named_children:
                if child != body:
                    self._add_lost_dash(last, child)
                    items += self._add_part(last, child)
            return items
        if node.type == "command":
            command = ShellCommand([])
            rest = [item for child in node.named_children for item in self._add_part(command, child)]
            return [command, *rest]
        return [self._compound(node)]

    def _compound(self, node: Node) -> ShellCommand:
        command = ShellCommand([self._text(node)], node.type)
        children = node.children
        if node.type in ("subshell", "compound_statement") and children[0].type != "((":
            command.body = self.pipelines(children)
        elif node.type == "for_statement" and (body := node.child_by_field_name("body")):
            command.heading = self._slice(node.start_byte, body.start_byte).rstrip("; \n\t")
            command.body = self.pipelines([body])
        elif node.type == "if_statement":
            then = [child.type for child in children].index("then")
            command.body = self.pipelines(children[:then])
            command.then = self.pipelines([one for one in children[then:] if "_clause" not in one.type])
        return command

    def _add_part(self, command: ShellCommand, node: Node) -> list[ShellCommand | str]:
        """Add a word or a redirection to a command. Returns what follows a here-document on its line."""
        if node.type == "heredoc_redirect":
            return self._add_document(command, node)
        if node.type in ("file_redirect", "herestring_redirect"):
            operator = next(child.type for child in node.children if not child.is_named)
            words = [child for child in node.named_children if child.type != "file_descriptor"]
            text = self._slice(node.start_byte, words[0].end_byte if words else node.end_byte)
            command.redirections.append(Redirection(text, operator, self._text(words[0]) if words else ""))
            # The grammar takes arguments after a redirection for more targets.
            command.words += map(self._text, words[1:])
        elif node.type != "comment":
            command.words.append(self._text(node))
        return []

    def _add_lost_dash(self, command: ShellCommand, node: Node) -> None:
        """Add the `-` that the grammar leaves out before some redirections, as in `python - <<EOF`."""
        gap_start = node.prev_sibling.end_byte if node.prev_sibling else node.start_byte
        if self._slice(gap_start, node.start_byte).strip() == "-":
            command.words.append("-")

    def _add_document(self, command: ShellCommand, node: Node) -> list[ShellCommand | str]:
        rest: list[ShellCommand | str] = []
        line_end = node.start_byte
        for child in node.children:
            if child.type in ("heredoc_body", "heredoc_end"):
                break
            line_end = child.end_byte
            if child.type == "heredoc_start":
                command.redirections.append(Redirection(self._slice(node.start_byte, line_end), "<<", ""))
            elif rest or child.type in (*_OPERATORS, "pipeline"):
                rest += self._items(child)
            elif child.is_named and child.type != "file_descriptor":
                self._add_part(command, child)
        command.documents += self._slice(self._source.find(b"\n", line_end), node.end_byte)
        return rest

    def _text(self, node: Node) -> str:
        return self._slice(node.start_byte, node.end_byte)

    def _slice(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")
