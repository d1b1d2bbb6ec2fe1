"""Fitting any theme to the terminal's colours, and keeping it legible."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from rich.console import Console
from textual import constants
from textual.color import BLACK, WHITE, Color
from textual.theme import BUILTIN_THEMES, Theme

ColorDepth = Literal["none", "16", "256", "full"]

TONES = ("primary", "secondary", "accent", "success", "warning", "error")
# WCAG's ratio for text. Plain text gets more, since muted text is a fraction of it.
TONE_CONTRAST, TEXT_CONTRAST = 4.5, 9.0

# With the terminal's own colours nothing can be blended, so reversal tells what is chosen.
# Textual's lists can't reverse a row, and underline it instead.
LEGIBLE_CSS = """
Input > .input--placeholder, TextArea .text-area--placeholder { color: $foreground 62%; }
OptionList > .option-list--option-highlighted { text-style: bold; }
OptionList:ansi > .option-list--option-highlighted {
    color: $accent;
    background: ansi_default;
    text-style: bold underline;
}
SetupScreen:ansi, SessionBrowserScreen:ansi { background: ansi_default; }
CommandPalette:ansi > Vertical { margin-top: 1; }
CommandPalette:ansi #--input { border: round $primary; }
CommandPalette:ansi CommandList { border: round $primary; }
DataTable:ansi > .datatable--cursor,
Input:ansi > .input--cursor, Input:ansi > .input--selection,
TextArea:ansi .text-area--cursor, TextArea:ansi .text-area--selection {
    color: ansi_default;
    background: ansi_default;
    text-style: reverse;
}
Input:ansi > .input--placeholder, TextArea:ansi .text-area--placeholder, .muted:ansi { text-style: dim; }
"""


def color_depth(environ: Mapping[str, str]) -> ColorDepth:
    """What Textual's console will find, which it is too late to ask once the first theme is set."""
    if environ.get("NO_COLOR"):
        return "none"
    system: Any = constants.COLOR_SYSTEM
    found = Console(color_system=system, force_terminal=True, legacy_windows=False, _environ=environ)
    return "full" if found.color_system == "truecolor" else "256" if found.color_system == "256" else "16"


def fit_theme(theme: Theme, depth: ColorDepth) -> Theme:
    if theme.ansi or depth in ("none", "16"):
        return _in_the_terminals_colors(theme)
    given = theme.to_color_system().generate()
    colors = {name: Color.parse(given[name]) for name in ("background", "surface", "panel")}
    if depth == "256":
        # The palette has 24 greys, but rounds a faint tint to black, white or something loud.
        colors = {name: color.monochrome for name, color in colors.items()}
    back = colors["background"]
    colors["foreground"] = _legible(Color.parse(given["foreground"]), back, TEXT_CONTRAST)
    colors |= {name: _legible(Color.parse(given[name]), back, TONE_CONTRAST) for name in TONES}
    changes: dict[str, Any] = {name: color.hex for name, color in colors.items()}
    variables = {
        "block-cursor-background": changes["primary"],
        "block-cursor-foreground": back.hex,
        "block-cursor-text-style": "bold",
        "input-cursor-background": changes["foreground"],
        "input-cursor-foreground": back.hex,
        "input-selection-background": f"{changes['primary']} 30%",
        "otto-depth": depth,
    }
    return replace(theme, variables=variables, **changes)


def contrast(one: Color, other: Color) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: Color) -> float:
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in color.normalized)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _legible(color: Color, back: Color, least: float) -> Color:
    far = WHITE if contrast(WHITE, back) > contrast(BLACK, back) else BLACK
    steps = (color.blend(far, step / 20, alpha=1) for step in range(20))
    return next((step for step in steps if contrast(step, back) >= least), far)


def _in_the_terminals_colors(theme: Theme) -> Theme:
    base = BUILTIN_THEMES["ansi-dark" if theme.dark else "ansi-light"]
    # Blue on black and yellow on white can't be read in the usual palettes.
    tones: dict[str, Any] = (
        {"primary": "ansi_cyan", "accent": "ansi_yellow", "error": "ansi_bright_red"}
        if theme.dark
        else {"accent": "ansi_blue", "warning": "ansi_magenta"}
    )
    variables = base.variables | {
        "border": "ansi_default",
        "border-blurred": "ansi_default",
        "scrollbar-background": "ansi_default",
    }
    secondary = "ansi_bright_magenta" if theme.dark else "ansi_magenta"
    return replace(base, name=theme.name, secondary=secondary, variables=variables, **tones)
