"""Adapting any Textual theme to the colours that the terminal has, so that all text stays legible."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from rich.console import Console
from textual import constants
from textual.color import BLACK, WHITE, Color
from textual.theme import BUILTIN_THEMES, Theme

# How many colours the terminal can show.
ColorDepth = Literal["none", "16", "256", "full"]

# The colours of a theme that text is drawn in, besides the plain foreground.
TONES = ("primary", "secondary", "accent", "success", "warning", "error")
# This is the contrast ratio that WCAG, the web accessibility guidelines, requires for text.
MIN_TONE_CONTRAST = 4.5
# Plain text needs more, because muted text is the same colour faded.
MIN_TEXT_CONTRAST = 9.0

# The terminal's own colours can't be blended, so with them a cursor or a selection is shown reversed.
# Textual's lists can't reverse a row, so they underline it instead.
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
    """The depth that Textual's console will detect. The first theme is needed before that console exists."""
    if environ.get("NO_COLOR"):
        return "none"
    system: Any = constants.COLOR_SYSTEM
    console = Console(color_system=system, force_terminal=True, legacy_windows=False, _environ=environ)
    if console.color_system == "truecolor":
        return "full"
    return "256" if console.color_system == "256" else "16"


def fit_theme(theme: Theme, depth: ColorDepth) -> Theme:
    """A copy of the theme that suits the terminal, with enough contrast in each text colour to be legible."""
    if theme.ansi or depth in ("none", "16"):
        return _with_terminal_colors(theme)
    original = theme.to_color_system().generate()
    colors = {name: Color.parse(original[name]) for name in ("background", "surface", "panel")}
    if depth == "256":
        # Backgrounds are made grey. The 256-colour palette has 24 greys, but it would round a faint tint to
        # black, white or a strong colour.
        colors = {name: color.monochrome for name, color in colors.items()}
    background = colors["background"]
    colors["foreground"] = _make_legible(Color.parse(original["foreground"]), background, MIN_TEXT_CONTRAST)
    colors |= {
        name: _make_legible(Color.parse(original[name]), background, MIN_TONE_CONTRAST) for name in TONES
    }
    changes: dict[str, Any] = {name: color.hex for name, color in colors.items()}
    variables = {
        "block-cursor-background": changes["primary"],
        "block-cursor-foreground": background.hex,
        "block-cursor-text-style": "bold",
        "input-cursor-background": changes["foreground"],
        "input-cursor-foreground": background.hex,
        "input-selection-background": f"{changes['primary']} 30%",
        "otto-depth": depth,
    }
    return replace(theme, variables=variables, **changes)


def contrast(one: Color, other: Color) -> float:
    """The contrast ratio of two colours as WCAG defines it, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: Color) -> float:
    """How bright a colour looks, from 0 to 1. The numbers are those of WCAG's formula."""
    red, green, blue = (
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in color.normalized
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _make_legible(color: Color, background: Color, min_contrast: float) -> Color:
    """Move a colour towards white or black, just far enough to stand out from the background."""
    extreme = WHITE if contrast(WHITE, background) > contrast(BLACK, background) else BLACK
    steps = (color.blend(extreme, step / 20, alpha=1) for step in range(20))
    return next((step for step in steps if contrast(step, background) >= min_contrast), extreme)


def _with_terminal_colors(theme: Theme) -> Theme:
    """A theme of the same name and darkness that uses only the terminal's own sixteen colours."""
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
