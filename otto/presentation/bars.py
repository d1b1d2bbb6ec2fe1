"""The bar that charts are drawn with."""

from rich.bar import Bar
from rich.style import Style


def chart_bar(size: float, begin: float, end: float, color: str) -> Bar:
    drawn = Bar(size or 1, begin, end)
    # Rich's own style paints the terminal's default background, which is not the theme's.
    drawn.style = Style(color=color)
    return drawn
