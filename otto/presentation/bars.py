"""The horizontal bar that the usage and context charts are drawn with."""

from rich.bar import Bar
from rich.style import Style


def chart_bar(total: float, begin: float, end: float, color: str) -> Bar:
    """Return a bar that is filled from `begin` to `end`, on a scale from 0 to `total`."""
    bar = Bar(total or 1, begin, end)
    # Rich's own style paints the terminal's default background, which is not the theme's.
    bar.style = Style(color=color)
    return bar
