"""Drawing one part. All text passes `printable` here, whoever wrote it."""

from dataclasses import replace

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from otto.core.text import printable
from otto.tui.transcript.parts import Blank, Code, Diff, Framed, Part, Plain, Prose, Row, Rule
from otto.tui.transcript.wrapping import Line, LineRenderer

_DIFF_SIGNS = {"+": ("success", "added"), "-": ("error", "removed")}
_LIGHT = {"top": "╭─╮", "middle": "├─┤", "bottom": "╰─╯"}
_HEAVY = {"top": "┏━┓", "middle": "┠─┨", "bottom": "┗━┛"}


def draw(part: Part, width: int, pen: LineRenderer) -> list[Line]:
    """At least one line."""
    match part:
        case Blank():
            return [Line()]
        case Row():
            return [draw_row(part, width, pen)]
        case Plain():
            return _plain(part, width, pen)
        case Framed():
            return _framed(part, width, pen)
        case Rule():
            return [_rule(part, width, pen)]
        case _:
            indent = min(part.indent, width // 3)
            return [line.after(" " * indent) for line in _parsed(part, width - indent, pen)]


def draw_row(row: Row, width: int, pen: LineRenderer) -> Line:
    left, middle, right = (
        Text.assemble(
            *((printable(text).replace("\n", " ").expandtabs(1), pen.look[style]) for text, style in spans)
        )
        for spans in (row.left, (row.middle,), row.right)
    )
    room = width - left.cell_len
    right = _fitted(right, room - min(middle.cell_len, room // 2) - 2)
    middle = _fitted(middle, room - right.cell_len - 2 * bool(right))
    gap = " " * (room - middle.cell_len - right.cell_len) if right else ""
    text = _fitted(Text.assemble(left, middle, gap, right), width)
    return Line(pen.segments(text), text.plain)


def _fitted(text: Text, width: int) -> Text:
    if width < 2:
        return Text()
    text.truncate(width, overflow="ellipsis")
    return text


def _plain(part: Plain, width: int, pen: LineRenderer) -> list[Line]:
    look = pen.look
    lines = pen.wrap(Text(printable(part.text), look[part.style]), width - cell_len(part.gutter[0]))
    gutters = [part.first or part.gutter, *[part.gutter] * (len(lines) - 1)]
    lines = [line.after(text, look[style]) for line, (text, style) in zip(lines, gutters, strict=True)]
    return [line.filled(width, look[part.fill]) for line in lines] if part.fill else lines


def _framed(part: Framed, width: int, pen: LineRenderer) -> list[Line]:
    side, ink, inner = "┃" if part.heavy else "│", pen.look[part.tone], max(2, width - 4)
    lines = [line.filled(inner, Style()).after(f"{side} ", ink) for line in draw(part.part, inner, pen)]
    return [replace(line, segments=(*line.segments, Segment(f" {side}", ink))) for line in lines]


def _rule(rule: Rule, width: int, pen: LineRenderer) -> Line:
    first, dash, last = tuple((_HEAVY if rule.heavy else _LIGHT)[rule.place])
    ink = pen.look[rule.tone]
    left, right = (
        Text.assemble(" ", *((text, pen.look[style]) for text, style in spans), " ") if spans else Text()
        for spans in (rule.left, rule.right)
    )
    left = _fitted(left, width - 4)
    if left.cell_len + right.cell_len > width - 5:
        right = Text()
    gap = dash * (width - 4 - left.cell_len - right.cell_len)
    text = Text.assemble((first + dash, ink), left, (gap, ink), right, (dash + last, ink))
    return Line(pen.segments(text), left.plain.rstrip(), 2)


def _parsed(part: Prose | Code | Diff, width: int, pen: LineRenderer) -> list[Line]:
    # The parsers take a while to import, and the first frame has no use for them.
    from otto.tui.transcript.highlight import highlight
    from otto.tui.transcript.prose import draw_prose

    source = printable(part.source)
    if isinstance(part, Prose):
        return draw_prose(source, width, pen)
    if isinstance(part, Code):
        lines = pen.wrap(highlight(source, part.language, pen.look), width - 2)
        return [line.after(" ").filled(width, pen.look["code"]) for line in lines]
    rows = [(row[0], row[1:]) if row[:1] in ("+", "-", " ") else ("", row) for row in source.split("\n")]
    code = highlight("\n".join(text for _, text in rows), part.language, pen.look)
    return _diff(part.number, [sign for sign, _ in rows], code, width, pen)


def _diff(number: int, signs: list[str], code: Text, width: int, pen: LineRenderer) -> list[Line]:
    lines: list[Line] = []
    for sign, text in zip(signs, code.split(allow_blank=True), strict=False):
        color, fill = _DIFF_SIGNS.get(sign, ("", "code"))
        label = f"{number if sign in ('+', ' ') else '':>4} "
        number += sign in ("+", " ")
        for index, line in enumerate(pen.wrap(text, width - len(label) - 2)):
            line = line.after(f"{'' if index else sign:<2}", pen.look[color])
            line = line.after(" " * len(label) if index else label, pen.look["muted"])
            lines.append(line.filled(width, pen.look[fill]))
    return lines
