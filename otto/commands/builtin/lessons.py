"""`/lessons`: show the lessons that Otto has learned from earlier turns."""

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput, View
from otto.runtime.session import AgentSession


class LessonsView(View[None]):
    """The saved lessons, newest first."""

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        from otto.lessons.store import LessonStore
        from otto.presentation.lessons import NO_LESSONS_HINT, access_note, lesson_text

        store = LessonStore(session.runtime.home.lessons, session.runtime.config.settings.lessons)
        if lessons := store.lessons():
            await ui.say(ListOutput([f"{lesson.id}  {lesson_text(lesson)}" for lesson in reversed(lessons)]))
            await ui.say("To delete or export them, run `otto lessons` in another terminal.")
        else:
            await ui.say(f"No lessons yet. {NO_LESSONS_HINT}")
        if note := access_note(store):
            await ui.say(note)


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(LessonsView())


COMMAND = Command("lessons", "what Otto has learned", run_in_terminal=run)
