"""Bar charts and scatter plots for the HTML report, drawn as inline SVG. Every label is escaped.

The CSS classes that they use are in `report.css`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from otto.core.text import one_line

# All sizes are in the units of the SVG's `viewBox`. `HEIGHT` applies only to a scatter plot.
WIDTH = 440
HEIGHT = 220

# The layout of a bar chart.
_NAME_WIDTH = 150
_LABEL_WIDTH = 70
_ROW_HEIGHT = 22

# The margins of a scatter plot, and the area inside them.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 16, 12, 38
_PLOT_WIDTH = WIDTH - _LEFT - _RIGHT
_PLOT_HEIGHT = HEIGHT - _TOP - _BOTTOM

# The first series has round markers and the second has square ones, so that colour is not the only cue.
_LEGEND_SYMBOLS = ("●", "■")
_MARKER_CORNER_RADII = (4, 0)


@dataclass(frozen=True)
class ChartBar:
    """One bar. `name` is written before it, and `label` after it."""

    name: str
    value: float
    label: str


@dataclass(frozen=True)
class ChartPoint:
    """One point of a scatter plot. `tooltip` appears when the mouse is over it."""

    x: float
    y: float
    tooltip: str


def bar_chart(title: str, bars: Sequence[ChartBar], max_value: float = 0) -> str:
    """Horizontal bars, or "" if there is nothing to draw. `max_value` defaults to the largest value."""
    max_value = max_value or max((bar.value for bar in bars), default=0)
    if not max_value:
        return ""
    shapes = []
    for index, bar in enumerate(bars):
        y = index * _ROW_HEIGHT
        width = (WIDTH - _NAME_WIDTH - _LABEL_WIDTH) * bar.value / max_value
        shapes += [
            _text(_NAME_WIDTH - 8, y + 15, one_line(bar.name, 22), "end"),
            f'<rect class="bar" x="{_NAME_WIDTH}" y="{y + 3}" width="{width:.1f}" height="15" rx="2"/>',
            _text(_NAME_WIDTH + width + 6, y + 15, bar.label, "start"),
        ]
    return _figure(title, len(bars) * _ROW_HEIGHT + 4, shapes)


def scatter_plot(
    title: str,
    series: Mapping[str, Sequence[ChartPoint]],
    *,
    x_label: str,
    y_unit: str,
    max_y: float = 0,
    with_lines: bool = False,
) -> str:
    """A plot of one or two named series, or "" if there is nothing to draw. Both axes start at zero."""
    all_points = [point for points in series.values() for point in points]
    max_x = max((point.x for point in all_points), default=0)
    max_y = max_y or max((point.y for point in all_points), default=0)
    if not max_x or not max_y:
        return ""
    shapes = _axes(max_x, max_y, x_label, y_unit)
    legend = []
    for index, (name, points) in enumerate(series.items()):
        on_screen = [_to_screen(point, max_x, max_y) for point in points]
        if with_lines:
            path = "L".join(f"{point.x:.1f} {point.y:.1f}" for point in on_screen)
            shapes.append(f'<path class="line{index}" d="M{path}"/>')
        shapes += [_marker(point, index) for point in on_screen]
        legend.append(f'<span class="symbol{index}">{_LEGEND_SYMBOLS[index]}</span> {escape(name)}')
    return _figure(title, HEIGHT, shapes, " ".join(legend))


def _axes(max_x: float, max_y: float, x_label: str, y_unit: str) -> list[str]:
    """The x axis's label, the grid lines, and the numbers at the start, middle and end of each axis."""
    shapes = [_text(_LEFT + _PLOT_WIDTH / 2, HEIGHT - 4, x_label, "middle")]
    y_format = ",.3g" if max_y < 1000 else ",.0f"
    for fraction in (0, 0.5, 1):
        x = _LEFT + _PLOT_WIDTH * fraction
        y = _TOP + _PLOT_HEIGHT * (1 - fraction)
        shapes += [
            f'<path class="grid" d="M{_LEFT} {y}h{_PLOT_WIDTH}"/>',
            _text(_LEFT - 6, y + 4, format(max_y * fraction, y_format) + y_unit, "end"),
            _text(x, _TOP + _PLOT_HEIGHT + 16, f"{max_x * fraction:,.1f}".removesuffix(".0"), "middle"),
        ]
    return shapes


def _to_screen(point: ChartPoint, max_x: float, max_y: float) -> ChartPoint:
    x = _LEFT + _PLOT_WIDTH * point.x / max_x
    y = _TOP + _PLOT_HEIGHT * (1 - point.y / max_y)
    return ChartPoint(x, y, point.tooltip)


def _marker(point: ChartPoint, series_index: int) -> str:
    style = f'class="marker{series_index}" width="8" height="8" rx="{_MARKER_CORNER_RADII[series_index]}"'
    position = f'x="{point.x - 4:.1f}" y="{point.y - 4:.1f}"'
    return f"<rect {style} {position}><title>{escape(one_line(point.tooltip))}</title></rect>"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _figure(title: str, height: int, shapes: Sequence[str], legend: str = "") -> str:
    name = escape(title)
    svg = f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{name}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption><b>{name}</b> {legend}</figcaption>{svg}</figure>"
