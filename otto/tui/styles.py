"""Otto's themes, and the named styles that widgets draw with under any theme."""

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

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
    """Styles by name, from a theme's CSS variables."""
    back, fore = Color.parse(variables["background"]), Color.parse(variables["foreground"])
    tones = {
        name: Color.parse(variables[name])
        for name in ("primary", "secondary", "accent", "success", "warning", "error")
    }

    def ink(color: Color, strength: float = 1.0) -> Style:
        if color.ansi is not None:
            return Style(color=color.rich_color, dim=strength < 1 or None)
        return Style(color=back.blend(color, strength, alpha=1).rich_color)

    def paper(color: Color, strength: float) -> Style:
        if color.ansi is not None:
            return Style()
        tint = back.blend(color, strength, alpha=1)
        return Style(bgcolor=(tint.monochrome if variables.get("otto-depth") == "256" else tint).rich_color)

    look = {name: ink(color) for name, color in tones.items()}
    bold = Style(bold=True)
    look["muted"] = ink(fore, 0.68)
    badges = {f"{name} badge": style + Style(bold=True, reverse=True) for name, style in look.items()}
    return (
        look
        | badges
        | {
            "": Style(),
            "page": ink(fore) + Style(bgcolor=back.rich_color),
            "bold": bold,
            "faint": ink(fore, 0.32),
            "thought": ink(fore, 0.68) + Style(italic=True),
            "heading": look["primary"] + bold,
            "key": look["accent"] + bold,
            "link": look["primary"] + Style(underline=True),
            "code": paper(fore, 0.055),
            "prompt": paper(tones["primary"], 0.11),
            "added": paper(tones["success"], 0.14),
            "removed": paper(tones["error"], 0.14),
            "chip": look["primary"] + paper(tones["primary"], 0.2) + bold,
            "selection": ink(fore) + Style(reverse=True),
            "match": look["warning"] + Style(bold=True, underline=True, dim=False),
            "chosen match": look["accent"] + Style(bold=True, reverse=True, dim=False),
        }
    )
