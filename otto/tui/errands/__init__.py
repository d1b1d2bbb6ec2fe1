"""What the slash commands and function keys do. Loaded after the first frame."""

from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.errands.extras import Extras
from otto.tui.errands.files import Files
from otto.tui.errands.sessions import Sessions
from otto.tui.errands.settings import Settings


class Errands(Sessions, Files, Settings, Extras):
    """Each command is the method of its name. Dialogs are imported when they first open."""

    async def help(self) -> None:
        from otto.tui.dialogs.help import HelpDialog

        await self._ask(HelpDialog(self._chat.commands))

    async def quit(self) -> None:
        self._app.exit()

    async def usage(self) -> None:
        from otto.tui.dialogs.usage import UsageDialog

        await self._app.push_screen_wait(UsageDialog(self._link))

    async def context(self) -> None:
        from otto.tui.dialogs.context import ContextDialog

        await self._app.push_screen_wait(ContextDialog(await self._link.context()))

    async def receipt(self) -> None:
        self._chat.action_copy_receipt()

    async def copy(self) -> None:
        self._chat.action_copy_answer()

    async def route(self) -> None:
        from otto.tui.dialogs.route import RouteDialog, seat_rows

        await self._ask(RouteDialog(await self._slowly(seat_rows(self._link.session), "Listing models…")))

    async def btw(self, question: str) -> None:
        from otto.tui.dialogs.side_question import SideQuestionDialog

        chat = self._chat
        if not question:
            chat.composer.put_back("/btw ")
            chat.status.flash("Type your side question after it")
            return
        dialog = SideQuestionDialog(self._link, question)
        with chat.asker.held(dialog.show_request_waiting):
            await self._app.push_screen_wait(dialog)
        chat.status.cost = (await self._link.about()).cost.dollars

    async def criteria(self) -> None:
        from otto.tui.dialogs.criteria import CriteriaDialog

        chat = self._chat
        if not chat.busy:
            chat.status.flash("Criteria can be edited while a turn runs")
            return
        dialog = CriteriaDialog(chat.goal.criteria, chat.goal.checks, self._link.edit_criteria)
        chat.when_turn_ends = dialog.show_turn_ended
        with chat.asker.held(dialog.show_request_waiting):
            unsaved = await self._app.push_screen_wait(dialog)
        chat.when_turn_ends = None
        if unsaved:
            chat.composer.put_back("\n- ".join(["Done means:", *unsaved]))

    async def lessons(self) -> None:
        from otto.tui.dialogs.lessons import LessonsDialog

        with self._chat.asker.held():
            await self._app.push_screen_wait(LessonsDialog(self._link))

    async def jobs(self) -> None:
        chat = self._chat
        if not (choices := {str(n): f"{n:>2}  {command}" for n, command in chat.jobs.running.items()}):
            chat.status.flash("No background command is running")
            return
        about = "These end with the session. Choose one to stop it now."
        with chat.asker.held():
            chosen = await self._app.push_screen_wait(ChoiceDialog("Jobs", about, choices))
        if chosen:
            await self._link.submit(self._link.session.stop_job(int(chosen)))

    async def compact(self) -> None:
        with self._chat.working():
            done = await self._link.submit(self._link.session.compact(self._chat.inbox.put))
        if not done:
            self._chat.status.flash("Nothing was compacted")
