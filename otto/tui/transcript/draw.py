"""Drawing one part of the transcript, such as a paragraph or a block of code, as screen lines.

The kinds of part are defined in `parts.py`. Control codes are removed here from all text, whoever wrote it.
"""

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
    Span,
)
from otto.tui.transcript.wrapping import LineRenderer, ScreenLine

# The style of a diff line's sign, and the style of its background.
_DIFF_STYLES = {"+": ("success", "added"), "-": ("error", "removed")}
# The left corner, the line and the right corner of each edge of a box.
_LIGHT_EDGES = {"top": ("╭", "─", "╮"), "middle": ("├", "─", "┤"), "bottom": ("╰", "─", "╯")}
_HEAVY_EDGES = {"top": ("┏", "━", "┓"), "middle": ("┠", "─", "┨"), "bottom": ("┗", "━", "┛")}


def draw_part(part: Part, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    """Draw a part to fit `width` cells. There is always at least one line."""
    match part:
        case Blank():
            return [ScreenLine()]
        case Row():
            return [draw_row(part, width, renderer)]
        case PlainText():
            return _draw_plain_text(part, width, renderer)
        case BoxedPart():
            return _draw_boxed_part(part, width, renderer)
        case BoxEdge():
            return [_draw_box_edge(part, width, renderer)]
        case _:
            indent = min(part.indent, width // 3)
            return [line.with_prefix(" " * indent) for line in _draw_block(part, width - indent, renderer)]


def draw_row(row: Row, width: int, renderer: LineRenderer) -> ScreenLine:
    left = _one_line_text(row.left, renderer)
    middle = _one_line_text((row.middle,), renderer)
    right = _one_line_text(row.right, renderer)
    room = width - left.cell_len
    # The row's right text is shortened to leave up to half of the room for its middle text, and a gap of two
    # cells between them.
    right = _truncate(right, room - min(middle.cell_len, room // 2) - 2)
    if right:
        middle = _truncate(middle, room - right.cell_len - 2)
        gap = " " * (room - middle.cell_len - right.cell_len)
    else:
        middle = _truncate(middle, room)
        gap = ""
    text = _truncate(Text.assemble(left, middle, gap, right), width)
    return ScreenLine(renderer.segments(text), text.plain)


def _one_line_text(spans: tuple[Span, ...], renderer: LineRenderer) -> Text:
    return Text.assemble(
        *((printable(text).replace("\n", " ").expandtabs(1), renderer.styles[style]) for text, style in spans)
    )


def _truncate(text: Text, width: int) -> Text:
    if width < 2:
        return Text()
    text.truncate(width, overflow="ellipsis")
    return text


def _draw_plain_text(part: PlainText, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    styles = renderer.styles
    wrapped = renderer.wrap(Text(printable(part.text), styles[part.style]), width - cell_len(part.gutter[0]))
    lines = []
    for index, line in enumerate(wrapped):
        gutter, gutter_style = part.first_gutter if index == 0 and part.first_gutter else part.gutter
        line = line.with_prefix(gutter, styles[gutter_style])
        lines.append(line.padded(width, styles[part.fill]) if part.fill else line)
    return lines


def _draw_boxed_part(part: BoxedPart, width: int, renderer: LineRenderer) -> list[ScreenLine]:
    side = "┃" if part.heavy else "│"
    border_style = renderer.styles[part.tone]
    inner_width = max(2, width - 4)
    lines = []
    for line in draw_part(part.part, inner_width, renderer):
        line = line.padded(inner_width, Style()).with_prefix(f"{side} ", border_style)
        lines.append(replace(line, segments=(*line.segments, Segment(f" {side}", border_style))))
    return lines


def _draw_box_edge(edge: BoxEdge, width: int, renderer: LineRenderer) -> ScreenLine:
    left_corner, dash, right_corner = (_HEAVY_EDGES if edge.heavy else _LIGHT_EDGES)[edge.position]
    border_style = renderer.styles[edge.tone]
    left = _truncate(_edge_label(edge.left, renderer), width - 4)
    right = _edge_label(edge.right, renderer)
    if left.cell_len + right.cell_len > width - 5:
        right = Text()
    text = Text.assemble(
        (left_corner + dash, border_style),
        left,
        (dash * (width - 4 - left.cell_len - right.cell_len), border_style),
        right,
        (dash + right_corner, border_style),
    )
    return ScreenLine(renderer.segments(text), left.plain.rstrip(), prefix_length=2)


def _edge_label(spans: tuple[Span, ...], renderer: LineRenderer) -> Text:
    if not spans:
        return Text()
    return Text.assemble(" ", *((text, renderer.styles[style]) for text, style in spans), " ")


def _draw_block(
    block: MarkdownBlock | CodeBlock | DiffBlock, width: int, renderer: LineRenderer
) -> list[ScreenLine]:
    # The parsers take a while to import, and the first frame doesn't need them.
    from otto.tui.transcript.highlight import highlight
    from otto.tui.transcript.markdown import draw_markdown

    source = printable(block.source)
    if isinstance(block, MarkdownBlock):
        return draw_markdown(source, width, renderer)
    if isinstance(block, CodeBlock):
        lines = renderer.wrap(highlight(source, block.language, renderer.styles), width - 2)
        return [line.with_prefix(" ").padded(width, renderer.styles["code"]) for line in lines]
    # A diff's signs are taken off first, so that the code is highlighted as its own language.
    diff_lines = source.split("\n")
    signs = [line[0] if line.startswith(("+", "-", " ")) else "" for line in diff_lines]
    code = "\n".join(line.removeprefix(sign) for line, sign in zip(diff_lines, signs, strict=True))
    highlighted = highlight(code, block.language, renderer.styles)
    return _draw_diff(highlighted, signs, block.first_line_number, width, renderer)


def _draw_diff(
    code: Text, signs: list[str], line_number: int, width: int, renderer: LineRenderer
) -> list[ScreenLine]:
    styles = renderer.styles
    lines: list[ScreenLine] = []
    for sign, text in zip(signs, code.split(allow_blank=True), strict=False):
        sign_style, background = _DIFF_STYLES.get(sign, ("", "code"))
        number_label = " " * 5
        if sign in ("+", " "):
            number_label = f"{line_number:>4} "
            line_number += 1
        for line in renderer.wrap(text, width - len(number_label) - 2):
            line = line.with_prefix(f"{sign:<2}", styles[sign_style])
            line = line.with_prefix(number_label, styles["muted"])
            lines.append(line.padded(width, styles[background]))
            # Only the first screen line of a wrapped line has the sign and the number.
            sign = ""
            number_label = " " * len(number_label)
    return lines
