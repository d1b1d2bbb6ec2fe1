"""Otto's two themes, and the named styles that widgets draw with under any theme."""

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from otto.tui.themes import TONES

DARK = Theme(
    name="otto-dark",
    primary="#7fb4ff",
    secondary="#c3a6ff",
    accent="#ffb86b",
    success="#8fd99a",
    warning="#f2cc6b",
    error="#ff8a93",
    foreground="#dde2ee",
    background="#14161d",
    surface="#1c1f29",
    panel="#272b38",
)
LIGHT = Theme(
    name="otto-light",
    primary="#1f5fc4",
    secondary="#7a43c9",
    accent="#a85400",
    success="#1c7a3c",
    warning="#8a6100",
    error="#c22b3a",
    foreground="#23272f",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e4e1d8",
    dark=False,
)

NamedStyles = dict[str, Style]


def named_styles(variables: dict[str, str]) -> NamedStyles:
    """The styles that widgets refer to by name, in the colours of a theme's CSS variables."""
    background = Color.parse(variables["background"])
    foreground = Color.parse(variables["foreground"])
    colors = {name: Color.parse(variables[name]) for name in TONES}

    def text_in(color: Color, strength: float = 1.0) -> Style:
        """Text in a colour. A strength below 1 fades it towards the background."""
        if color.ansi is not None:
            # The terminal's own colours can't be blended.
            return Style(color=color.rich_color, dim=True if strength < 1 else None)
        return Style(color=background.blend(color, strength, alpha=1).rich_color)

    def tinted_with(color: Color, strength: float) -> Style:
        """A background with a trace of a colour."""
        if color.ansi is not None:
            return Style()
        tint = background.blend(color, strength, alpha=1)
        return Style(bgcolor=(tint.monochrome if variables.get("otto-depth") == "256" else tint).rich_color)

    bold = Style(bold=True)
    tones = {name: text_in(color) for name, color in colors.items()}
    tones["muted"] = text_in(foreground, 0.68)
    return {
        **tones,
        **{f"{name} badge": style + Style(bold=True, reverse=True) for name, style in tones.items()},
        "": Style(),
        "page": text_in(foreground) + Style(bgcolor=background.rich_color),
        "bold": bold,
        "faint": text_in(foreground, 0.32),
        "thought": tones["muted"] + Style(italic=True),
        "heading": tones["primary"] + bold,
        "key": tones["accent"] + bold,
        "link": tones["primary"] + Style(underline=True),
        "code": tinted_with(foreground, 0.055),
        "prompt": tinted_with(colors["primary"], 0.11),
        "added": tinted_with(colors["success"], 0.14),
        "removed": tinted_with(colors["error"], 0.14),
        "chip": tones["primary"] + tinted_with(colors["primary"], 0.2) + bold,
        "selection": text_in(foreground) + Style(reverse=True),
        "match": tones["warning"] + Style(bold=True, underline=True, dim=False),
        "chosen match": tones["accent"] + Style(bold=True, reverse=True, dim=False),
    }
