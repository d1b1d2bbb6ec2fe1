"""Drawing one part. All text passes `printable` here, whoever wrote it."""

from dataclasses import replace

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from otto.core.text import printable
from otto.tui.transcript.parts import (
    Blank,
    BoxEdge,
    BoxedPart,
    CodeBlock,
    DiffBlock,
    MarkdownBlock,
    Part,
    PlainText,
    Row,
)
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

_DIFF_SIGNS = {"+": ("success", "added"), "-": ("error", "removed")}
_LIGHT = {"top": "╭─╮", "middle": "├─┤", "bottom": "╰─╯"}
_HEAVY = {"top": "┏━┓", "middle": "┠─┨", "bottom": "┗━┛"}


def draw_part(part: Part, width: int, pen: LineRenderer) -> list[ScreenLine]:
    """At least one line."""
    match part:
        case Blank():
            return [ScreenLine()]
        case Row():
            return [draw_row(part, width, pen)]
        case PlainText():
            return _plain(part, width, pen)
        case BoxedPart():
            return _framed(part, width, pen)
        case BoxEdge():
            return [_rule(part, width, pen)]
        case _:
            indent = min(part.indent, width // 3)
            return [line.with_prefix(" " * indent) for line in _parsed(part, width - indent, pen)]


def draw_row(row: Row, width: int, pen: LineRenderer) -> ScreenLine:
    left, middle, right = (
        Text.assemble(
            *((printable(text).replace("\n", " ").expandtabs(1), pen.styles[style]) for text, style in spans)
        )
        for spans in (row.left, (row.middle,), row.right)
    )
    room = width - left.cell_len
    right = _fitted(right, room - min(middle.cell_len, room // 2) - 2)
    middle = _fitted(middle, room - right.cell_len - 2 * bool(right))
    gap = " " * (room - middle.cell_len - right.cell_len) if right else ""
    text = _fitted(Text.assemble(left, middle, gap, right), width)
    return ScreenLine(pen.segments(text), text.plain)


def _fitted(text: Text, width: int) -> Text:
    if width < 2:
        return Text()
    text.truncate(width, overflow="ellipsis")
    return text


def _plain(part: PlainText, width: int, pen: LineRenderer) -> list[ScreenLine]:
    look = pen.styles
    lines = pen.wrap(Text(printable(part.text), look[part.style]), width - cell_len(part.gutter[0]))
    gutters = [part.first_gutter or part.gutter, *[part.gutter] * (len(lines) - 1)]
    lines = [line.with_prefix(text, look[style]) for line, (text, style) in zip(lines, gutters, strict=True)]
    return [line.padded(width, look[part.fill]) for line in lines] if part.fill else lines


def _framed(part: BoxedPart, width: int, pen: LineRenderer) -> list[ScreenLine]:
    side, ink, inner = "┃" if part.heavy else "│", pen.styles[part.tone], max(2, width - 4)
    lines = [
        line.padded(inner, Style()).with_prefix(f"{side} ", ink) for line in draw_part(part.part, inner, pen)
    ]
    return [replace(line, segments=(*line.segments, Segment(f" {side}", ink))) for line in lines]


def _rule(rule: BoxEdge, width: int, pen: LineRenderer) -> ScreenLine:
    first, dash, last = tuple((_HEAVY if rule.heavy else _LIGHT)[rule.position])
    ink = pen.styles[rule.tone]
    left, right = (
        Text.assemble(" ", *((text, pen.styles[style]) for text, style in spans), " ") if spans else Text()
        for spans in (rule.left, rule.right)
    )
    left = _fitted(left, width - 4)
    if left.cell_len + right.cell_len > width - 5:
        right = Text()
    gap = dash * (width - 4 - left.cell_len - right.cell_len)
    text = Text.assemble((first + dash, ink), left, (gap, ink), right, (dash + last, ink))
    return ScreenLine(pen.segments(text), left.plain.rstrip(), 2)


def _parsed(part: MarkdownBlock | CodeBlock | DiffBlock, width: int, pen: LineRenderer) -> list[ScreenLine]:
    # The parsers take a while to import, and the first frame has no use for them.
    from otto.tui.transcript.highlight import highlight
    from otto.tui.transcript.markdown import draw_markdown

    source = printable(part.source)
    if isinstance(part, MarkdownBlock):
        return draw_markdown(source, width, pen)
    if isinstance(part, CodeBlock):
        lines = pen.wrap(highlight(source, part.language, pen.styles), width - 2)
        return [line.with_prefix(" ").padded(width, pen.styles["code"]) for line in lines]
    rows = [(row[0], row[1:]) if row[:1] in ("+", "-", " ") else ("", row) for row in source.split("\n")]
    code = highlight("\n".join(text for _, text in rows), part.language, pen.styles)
    return _diff(part.first_line_number, [sign for sign, _ in rows], code, width, pen)


def _diff(number: int, signs: list[str], code: Text, width: int, pen: LineRenderer) -> list[ScreenLine]:
    lines: list[ScreenLine] = []
    for sign, text in zip(signs, code.split(allow_blank=True), strict=False):
        color, fill = _DIFF_SIGNS.get(sign, ("", "code"))
        label = f"{number if sign in ('+', ' ') else '':>4} "
        number += sign in ("+", " ")
        for index, line in enumerate(pen.wrap(text, width - len(label) - 2)):
            line = line.with_prefix(f"{'' if index else sign:<2}", pen.styles[color])
            line = line.with_prefix(" " * len(label) if index else label, pen.styles["muted"])
            lines.append(line.padded(width, pen.styles[fill]))
    return lines
