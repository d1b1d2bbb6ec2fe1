"""Markdown, parsed by markdown-it and styled with Rich. HTML stays text."""

import re
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich import box
from rich.style import Style
from rich.table import Table
from rich.text import Text

from otto.core.text import printable
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

_EMPHASIS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
_CELL_END = re.compile(r"(?<!\\)\|")
_CHECKBOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


@cache
def _parser(tables: bool) -> MarkdownIt:
    # A reference and its definition are usually in different parts, so both are left as written.
    return MarkdownIt("js-default", {"maxNesting": 40}).disable(["reference"] + ["table"] * (not tables))


def draw_markdown(source: str, width: int, pen: LineRenderer) -> list[ScreenLine]:
    # A table drops the cells that its header has no column for.
    columns = [len(_CELL_END.findall(row.strip("| "))) for row in source.split("\n") if "|" in row]
    lines = _blocks(Node(_parser(max(columns, default=0) <= sum(columns[:1])).parse(source)), width, pen)
    return lines or pen.wrap(Text(source), width)


def _blocks(parent: Node, width: int, pen: LineRenderer) -> list[ScreenLine]:
    return [line for node in parent.children for line in _block(node, width, pen)]


def _block(node: Node, width: int, pen: LineRenderer) -> list[ScreenLine]:
    look = pen.styles
    match node.type:
        case "paragraph":
            return pen.wrap(_inline(node, Style(), pen), width)
        case "heading":
            return pen.wrap(_inline(node, look["heading" if node.tag <= "h2" else "bold"], pen), width)
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _item(item, width, pen)]
        case "blockquote":
            return [line.with_prefix("▎ ", look["faint"]) for line in _blocks(node, width - 2, pen)]
        case "hr":
            return pen.wrap(Text("─" * width, look["faint"]), width)
        case "table":
            return _table(node, width, pen)
        case _:
            code = pen.wrap(Text(node.content.rstrip("\n")), width - 2)
            return [line.with_prefix(" ").padded(width, look["code"]) for line in code]


def _item(item: Node, width: int, pen: LineRenderer) -> list[ScreenLine]:
    marker = f"{item.info}{item.markup} " if item.info else "• "
    first = next((node.token for node in item.walk() if node.type == "text"), None)
    if first and not item.info and first.content[:4] in _CHECKBOXES:
        marker, first.content = _CHECKBOXES[first.content[:4]], first.content[4:]
    head, *rest = _blocks(item, width - len(marker), pen) or [ScreenLine()]
    return [
        head.with_prefix(marker, pen.styles["primary"], copied=True),
        *(line.with_prefix(" " * len(marker)) for line in rest),
    ]


def _inline(parent: Node, style: Style, pen: LineRenderer, text: Text | None = None) -> Text:
    text = Text() if text is None else text
    for node in parent.children:
        match node.type:
            case "softbreak" | "hardbreak":
                text.append("\n")
            case "code_inline":
                text.append(node.content, style + pen.styles["accent"])
            case "link" if not re.search(r"[:/.#]", str(node.attrs["href"])):
                _literal(node, "[", f"]({printable(unquote(str(node.attrs['href'])))})", style, pen, text)
            case "em" | "strong" if _is_notation(node, text.plain[-1:]):
                _literal(node, node.markup, node.markup, style, pen, text)
            case "link" | "image":
                url, start = str(node.attrs.get("href") or node.attrs.get("src") or ""), len(text)
                _inline(node, style + pen.styles["link"] + Style(link=url or None), pen, text)
                # Where a link leads is never hidden behind its label.
                if url and text.plain[start:] != url:
                    text.append(f" ({url})", pen.styles["muted"])
            case "text":
                # A character reference can spell a control code.
                text.append(printable(node.content), style)
            case _:
                _inline(node, style + _EMPHASIS.get(node.type, Style()), pen, text)
    return text


def _is_notation(node: Node, before: str) -> bool:
    """`2*3*4` and `__init__` are emphasis to Markdown, and seldom to their writer."""
    if node.markup == "__":
        return (
            len(node.children) == 1
            and node.children[0].type == "text"
            and node.children[0].content.isidentifier()
        )
    return before.isascii() and (before.isalnum() or before in (")", "]", "/"))


def _literal(node: Node, opening: str, closing: str, style: Style, pen: LineRenderer, text: Text) -> None:
    text.append(opening, style)
    _inline(node, style, pen, text)
    text.append(closing, style)


def _table(node: Node, width: int, pen: LineRenderer) -> list[ScreenLine]:
    header, *rows = (row.children for section in node.children for row in section.children)
    if width < 7 * len(header):
        cells = (Text(" │ ").join(_inline(cell, Style(), pen) for cell in row) for row in (header, *rows))
        return [line for row in cells for line in pen.wrap(row, width)]
    table = Table(box=box.ROUNDED, border_style=pen.styles["faint"], header_style=pen.styles["bold"])
    for cell in header:
        align = str(cell.attrs.get("style", ""))
        table.add_column(
            _inline(cell, Style(), pen),
            overflow="fold",
            justify="right" if "right" in align else "center" if "center" in align else "left",
        )
    for row in rows:
        table.add_row(*(_inline(cell, Style(), pen) for cell in row))
    drawn = pen.console.render_lines(table, pen.console.options.update(width=width, height=None), pad=False)
    return [ScreenLine(tuple(line), "".join(segment.text for segment in line)) for line in drawn]
