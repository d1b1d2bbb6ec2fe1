"""Drawing a block of Markdown as screen lines. markdown-it parses it, and any HTML is shown as text."""

import re
from functools import cache
from typing import Literal
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich import box
from rich.style import Style
from rich.table import Table
from rich.text import Text

from otto.core.text import printable
from otto.tui.styles import NamedStyles
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

_EMPHASIS_STYLES = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")
_CHECKBOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
# A table that has less room than this for each column is drawn as plain rows.
_MIN_COLUMN_WIDTH = 7


def draw_markdown(source: str, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    tokens = _parser(with_tables=not _has_ragged_table(source)).parse(source)
    return _draw_children(Node(tokens), width, renderer) or renderer.wrap(Text(source), width)


@cache
def _parser(*, with_tables: bool) -> MarkdownIt:
    # A reference link and its definition are usually in different blocks, which are parsed separately. So
    # both are left as written.
    parser = MarkdownIt("js-default", {"maxNesting": 40}).disable("reference")
    return parser if with_tables else parser.disable("table")


def _has_ragged_table(source: str) -> bool:
    """Whether a row has more cells than the header. Parsing that as a table would drop the extra cells."""
    counts = [len(_CELL_SEPARATOR.findall(row.strip("| "))) for row in source.split("\n") if "|" in row]
    return bool(counts) and max(counts) > counts[0]


def _draw_children(parent: Node, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    return [line for node in parent.children for line in _draw_node(node, width, renderer)]


def _draw_node(node: Node, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    styles = renderer.styles
    match node.type:
        case "paragraph":
            return renderer.wrap(_inline_text(node, styles), width)
        case "heading":
            style = styles["heading" if node.tag in ("h1", "h2") else "bold"]
            return renderer.wrap(_inline_text(node, styles, style), width)
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _draw_list_item(item, width, renderer)]
        case "blockquote":
            return [
                line.with_prefix("▎ ", styles["faint"]) for line in _draw_children(node, width - 2, renderer)
            ]
        case "hr":
            return renderer.wrap(Text("─" * width, styles["faint"]), width)
        case "table":
            return _draw_table(node, width, renderer)
        case _:
            code_lines = renderer.wrap(Text(node.content.rstrip("\n")), width - 2)
            return [line.with_prefix(" ").padded(width, styles["code"]) for line in code_lines]


def _draw_list_item(item: Node, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    number = item.info
    marker = f"{number}{item.markup} " if number else "• "
    first_text = next((node.token for node in item.walk() if node.type == "text"), None)
    if first_text and not number and first_text.content[:4] in _CHECKBOXES:
        marker = _CHECKBOXES[first_text.content[:4]]
        first_text.content = first_text.content[4:]
    first_line, *other_lines = _draw_children(item, width - len(marker), renderer) or [ScreenLine()]
    return [
        first_line.with_prefix(marker, renderer.styles["primary"], copied=True),
        *(line.with_prefix(" " * len(marker)) for line in other_lines),
    ]


def _inline_text(parent: Node, styles: NamedStyles, style: Style | None = None) -> Text:
    text = Text()
    _append_children(text, parent, style or Style(), styles)
    return text


def _append_children(text: Text, parent: Node, style: Style, styles: NamedStyles) -> None:
    for node in parent.children:
        match node.type:
            case "text":
                # A character reference such as &#27; can spell a control code.
                text.append(printable(node.content), style)
            case "softbreak" | "hardbreak":
                text.append("\n")
            case "code_inline":
                text.append(node.content, style + styles["accent"])
            case "link" if not re.search(r"[:/.#]", str(node.attrs["href"])):
                # With a target that isn't an address, this is code such as `list[int](3)`.
                text.append("[", style)
                _append_children(text, node, style, styles)
                text.append(f"]({printable(unquote(str(node.attrs['href'])))})", style)
            case "em" | "strong" if _is_code_notation(node, previous_char=text.plain[-1:]):
                text.append(node.markup, style)
                _append_children(text, node, style, styles)
                text.append(node.markup, style)
            case "link" | "image":
                url = str(node.attrs.get("href") or node.attrs.get("src") or "")
                label_start = len(text)
                _append_children(text, node, style + styles["link"] + Style(link=url or None), styles)
                # The user can always see where a link leads, whatever its label says.
                if url and text.plain[label_start:] != url:
                    text.append(f" ({url})", styles["muted"])
            case _:
                _append_children(text, node, style + _EMPHASIS_STYLES.get(node.type, Style()), styles)


def _is_code_notation(node: Node, previous_char: str) -> bool:
    """Whether emphasis is really code, as in `2*3*4` or `__init__`, and must keep its markers."""
    if node.markup == "__":
        children = node.children
        return len(children) == 1 and children[0].type == "text" and children[0].content.isidentifier()
    return previous_char.isascii() and (previous_char.isalnum() or previous_char in (")", "]", "/"))


def _draw_table(node: Node, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    styles = renderer.styles
    header, *rows = (row.children for section in node.children for row in section.children)
    if width < _MIN_COLUMN_WIDTH * len(header):
        texts = (Text(" │ ").join(_inline_text(cell, styles) for cell in row) for row in (header, *rows))
        return [line for text in texts for line in renderer.wrap(text, width)]
    table = Table(box=box.ROUNDED, border_style=styles["faint"], header_style=styles["bold"])
    for cell in header:
        table.add_column(_inline_text(cell, styles), overflow="fold", justify=_alignment(cell))
    for row in rows:
        table.add_row(*(_inline_text(cell, styles) for cell in row))
    options = renderer.console.options.update(width=width, height=None)
    lines = renderer.console.render_lines(table, options, pad=False)
    return [ScreenLine(tuple(line), "".join(segment.text for segment in line)) for line in lines]


def _alignment(cell: Node) -> Literal["left", "center", "right"]:
    css = str(cell.attrs.get("style", ""))
    if "right" in css:
        return "right"
    return "center" if "center" in css else "left"
