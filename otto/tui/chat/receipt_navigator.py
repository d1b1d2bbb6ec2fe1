"""Going from a receipt to the steps and the runs that it cites as proof, and copying the receipt."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from otto.presentation.receipts import NO_RECEIPT, NO_RUNS, as_markdown
from otto.tui.chat.layout import ChatLayout
from otto.tui.transcript.parts import RunKey, StepKey
from otto.tui.transcript.receipt_item import ReceiptItem

if TYPE_CHECKING:
    from otto.tui.dialogs.check_runs import CheckRunsDialog


class _CitedStep(NamedTuple):
    """The step that the user is looking at, and the receipt that they came from."""

    receipt: ReceiptItem
    step: StepKey


class ReceiptNavigator:
    """Scrolls the transcript to the steps that a receipt cites, and back to the receipt.

    It calls `on_change` whenever `is_showing_step` may have changed.
    """

    def __init__(self, widgets: ChatLayout, on_change: Callable[[], None]) -> None:
        self._widgets = widgets
        self._on_change = on_change
        self._shown: _CitedStep | None = None
        # The run that the user has clicked, until its dialog opens.
        self._chosen_run: tuple[ReceiptItem, RunKey] | None = None

    @property
    def is_showing_step(self) -> bool:
        return self._shown is not None

    @property
    def has_only_runs(self) -> bool:
        """Whether the current receipt cites no step, but has runs to show."""
        receipt = self._current_receipt()
        return bool(receipt and receipt.runs and not receipt.cited_steps)

    def choose_run(self, receipt: ReceiptItem, run: RunKey) -> None:
        """Make the next `runs_dialog` open at this run."""
        self._chosen_run = (receipt, run)

    def runs_dialog(self) -> CheckRunsDialog | None:
        """A dialog with the current receipt's runs. If there are none, the status line says so."""
        from otto.tui.dialogs.check_runs import CheckRunsDialog

        receipt, run = self._chosen_run or (self._current_receipt(), RunKey(0))
        self._chosen_run = None
        if receipt and receipt.runs:
            return CheckRunsDialog(receipt.runs, run.index)
        self._widgets.status.flash(NO_RUNS if receipt else NO_RECEIPT)
        return None

    def show_next_step(self) -> None:
        """Go to the next step that the receipt cites. After the last one, go back to the receipt."""
        receipt = self._current_receipt()
        if not receipt:
            self._widgets.status.flash(NO_RECEIPT)
            return
        index = receipt.cited_steps.index(self._shown.step) + 1 if self._shown else 0
        if index < len(receipt.cited_steps):
            self.show_step(receipt, receipt.cited_steps[index])
        elif not self.return_to_receipt():
            self._widgets.status.flash("This receipt cites no step")

    def show_step(self, receipt: ReceiptItem, step: StepKey) -> None:
        self._shown = _CitedStep(receipt, step)
        self._on_change()
        if self._widgets.transcript.show_step(step):
            number = receipt.cited_steps.index(step) + 1
            self._widgets.status.flash(f"Proof {number} of {len(receipt.cited_steps)}")
        else:
            self._widgets.status.flash("That step isn't in this session")

    def return_to_receipt(self) -> bool:
        """Scroll back to the receipt. False if no step was being shown."""
        shown = self._shown
        if not shown:
            return False
        self.forget_step()
        self._widgets.transcript.show_item(shown.receipt)
        return True

    def forget_step(self) -> None:
        """Forget which cited step the user was looking at, without scrolling."""
        if self._shown:
            self._shown = None
            self._widgets.status.flash("")
        self._on_change()

    def copy_receipt(self) -> None:
        if receipt := self._current_receipt():
            self._widgets.screen.app.copy_to_clipboard(as_markdown(receipt.end))
            self._widgets.status.flash("Copied the receipt as Markdown")
        else:
            self._widgets.status.flash(NO_RECEIPT)

    def _current_receipt(self) -> ReceiptItem | None:
        """The receipt whose step is shown, or else the nearest in or above the view, or else the latest."""
        if self._shown:
            return self._shown.receipt
        items = (
            *self._widgets.transcript.items_upwards(),
            *self._widgets.conversation.newest_first(ReceiptItem),
        )
        return next((item for item in items if isinstance(item, ReceiptItem)), None)
