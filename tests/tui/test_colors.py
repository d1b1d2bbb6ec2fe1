"""Themes, and terminals with few colours or none."""

import re
import sys

import pytest
from textual.color import Color
from textual.theme import BUILTIN_THEMES

from otto.tui.styles import DARK, LIGHT, named_styles
from otto.tui.themes import TONES, color_depth, contrast, fit_theme
from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.terminal import ENTER

RGB_THEMES = [DARK, LIGHT, *(theme for theme in BUILTIN_THEMES.values() if not theme.ansi)]


@pytest.mark.parametrize("depth", ["full", "256"])
def test_every_themes_text_stands_out_from_whatever_it_is_drawn_on(depth):
    for theme in RGB_THEMES:
        variables = fit_theme(theme, depth).to_color_system().generate()
        styles = named_styles(variables)
        backgrounds = [
            Color.from_rich_color(styles[name].bgcolor)
            for name in ("page", "code", "prompt", "added", "removed")
        ]
        for foreground in (*TONES, "page", "muted"):
            for background in (*backgrounds, Color.parse(variables["surface"])):
                assert contrast(Color.from_rich_color(styles[foreground].color), background) >= 3, (
                    theme.name,
                    foreground,
                    background,
                )


async def test_a_chosen_theme_is_saved_and_a_broken_file_is_not_touched(world):
    file = world.home / "config.toml"
    async with open_chat(world.connect()) as ui:
        await ui.press("ctrl+t")
        await ui.until(lambda: file.exists() and file.read_text() == 'theme = "otto-light"\n')
        await ui.say("/theme north")
        await ui.expect("There is no theme named 'north'")
        assert "nord" in ui.text
        await ui.idle()
        file.write_text("theme = ")
        await ui.say("/theme Nord")
        await ui.expect("for this run only")
        assert ui.app.theme == "nord" and file.read_text() == "theme = "


@pytest.mark.slow
async def test_the_palette_opens_over_the_chat_alone(world):
    async with open_chat(world.connect()) as ui:
        await ui.press("ctrl+p")
        await ui.expect("/help")
        await ui.press("escape", "f1")
        await ui.until(lambda: ui.app.screen is not ui.chat)
        await ui.press("ctrl+p")
        assert len(ui.app.screen_stack) == 2


@pytest.mark.parametrize(
    ("environ", "depth"),
    [
        ({"TERM": "screen"}, "16"),
        ({"TERM": "tmux-256color", "NO_COLOR": ""}, "256"),
        ({"COLORTERM": "truecolor"}, "full"),
        ({"COLORTERM": "truecolor", "NO_COLOR": "1"}, "none"),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="Windows is asked, not its variables")
def test_the_environment_says_how_many_colours_there_are(environ, depth):
    assert color_depth(environ) == depth


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
@pytest.mark.parametrize(
    ("variable", "value", "banned"),
    [("NO_COLOR", "1", rb"[34][0-8]|9[0-7]|10[0-7]"), ("TEXTUAL_COLOR_SYSTEM", "standard", rb"38|48")],
)
def test_with_few_colours_the_cursor_and_the_choice_still_show(world, variable, value, banned):
    world.env[variable] = value
    world.connect().vendor.script(bash("touch a"))
    with world.terminal("--permissions", "ask") as term:

        def text_in(style):
            cells = (cell for y in range(30) for cell in list(term.screen.buffer[y].values()))
            return "".join(cell.data for cell in cells if getattr(cell, style))

        term.expect("asks before")
        term.send("gone\x1b[D")
        term.until(lambda: text_in("reverse") == "e")
        term.send(ENTER)
        term.until(lambda: "Yes, once" in text_in("underscore"))
    codes = {code for codes in re.findall(rb"\x1b\[([\d;]*)m", term.output) for code in codes.split(b";")}
    assert not [code for code in codes if re.fullmatch(banned, code)]
