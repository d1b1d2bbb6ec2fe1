"""Scrolling between a receipt and the steps that it cites as proof, and copying the receipt."""

from collections.abc import Callable
from typing import NamedTuple

from otto.presentation.receipts import as_markdown
from otto.tui.chat.layout import ChatLayout
from otto.tui.transcript.parts import StepKey
from otto.tui.transcript.receipt_item import ReceiptItem

_NO_RECEIPT = "There is no receipt yet"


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

    @property
    def is_showing_step(self) -> bool:
        return self._shown is not None

    def show_next_step(self) -> None:
        """Go to the next step that the receipt cites. After the last one, go back to the receipt."""
        receipt = self._current_receipt()
        if not receipt:
            self._widgets.status.flash(_NO_RECEIPT)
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
            self._widgets.status.flash(_NO_RECEIPT)

    def _current_receipt(self) -> ReceiptItem | None:
        """The receipt whose step is shown, or else the nearest in or above the view, or else the latest."""
        if self._shown:
            return self._shown.receipt
        items = (
            *self._widgets.transcript.items_upwards(),
            *self._widgets.conversation.newest_first(ReceiptItem),
        )
        return next((item for item in items if isinstance(item, ReceiptItem)), None)
