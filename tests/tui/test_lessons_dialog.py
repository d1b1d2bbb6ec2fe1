"""The `/lessons` dialog."""

import json

import pytest

from otto.lessons.lesson import Lesson
from otto.lessons.store import LessonStore
from otto.tui.dialogs.lessons import LessonsDialog
from tests.support.chat import open_chat


@pytest.mark.slow
async def test_lessons_are_imported_exported_and_deleted_by_keyboard_in_a_small_terminal(world):
    store = LessonStore(world.home / "lessons.json", "on")
    lessons = ["Measure first.", {"text": "Quote [b]paths[/b]\x1b[2J", "when": "[red]shell"}]
    (world.workspace / "in.json").write_text(json.dumps({"lessons": lessons}))
    async with open_chat(world.connect(), size=(60, 15)) as ui:
        ui.app.push_screen(LessonsDialog(ui.app.core))
        await ui.expect("No lessons yet")
        await ui.press("i")
        await ui.expect("Name an exported file")
        await ui.say("in.json")
        await ui.expect("Imported 2 lessons.")
        assert r"Quote [b]paths[/b]\x1b[2J" in ui.text and "When: [red]shell" in ui.text
        await ui.press("e")
        await ui.expect("save them in")
        await ui.say("out.json")
        await ui.expect("Exported 2 lessons")
        assert LessonStore(world.workspace / "out.json", "on").lessons() == store.lessons()
        await ui.press("down", "d")
        await ui.expect("Delete this lesson?")
        await ui.press("down", "enter")
        await ui.expect("Deleted.")
        assert [lesson.when for lesson in store.lessons()] == ["[red]shell"]


async def test_the_dialog_says_when_lessons_are_read_only_or_damaged(world):
    store = LessonStore(world.home / "lessons.json", "on")
    store.learn([Lesson("Measure first.")])
    world.env["OTTO_LESSONS"] = "read-only"
    async with open_chat(world.connect()) as ui:
        ui.app.push_screen(LessonsDialog(ui.app.core))
        await ui.expect("setting is read-only")
        store.file.write_text("{")
        await ui.press("d")
        await ui.expect("Lessons are read-only")
        await ui.until(lambda: "Lessons are read-only" in ui.text and "Lessons can't be read" in ui.text)
