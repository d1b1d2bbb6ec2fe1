"""The `/runs` dialog, which shows the output of the checks that Otto ran for a receipt."""

import re
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import OptionList

from otto.core.json_types import CheckRunJson
from otto.presentation.measurements import run_output, run_result
from otto.presentation.wording import run_title
from otto.tui.dialogs.list_detail import ListDetailDialog, ListDetailRow

# Test runners pad these to 80 columns, which is wider than the dialog in a small terminal.
_BANNER = re.compile(r"^([=_!-])\1{3,} (.+?) \1{3,}$", re.MULTILINE)
_PADDED_PERCENTAGE = re.compile(r"(?<! ) {2,}(\[ *\d+%\])$", re.MULTILINE)


class CheckRunsDialog(ListDetailDialog):
    """Lists the runs, and shows the output of one. It opens at the run with the index `first`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("alt+g", "close"), Binding("c", "copy")]
    DEFAULT_CSS = "CheckRunsDialog .frame { width: 120; height: 40; }"

    def __init__(self, runs: list[CheckRunJson], first: int) -> None:
        super().__init__("What Otto ran", ("c", "copy"), "")
        self._runs = runs
        self._first = first

    def on_mount(self) -> None:
        rows = [ListDetailRow(_list_line(run), _without_padding(_detail(run))) for run in self._runs]
        self.show_rows(rows)
        self.query_one(OptionList).highlighted = self._first

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(_detail(self._runs[self.query_one(OptionList).highlighted or 0]))


def _list_line(run: CheckRunJson) -> str:
    # The command is last, because a long one is cut at the edge of the list.
    return f"{run['files']}: {run['summary']} · {run['command']}"


def _without_padding(output: str) -> str:
    return _PADDED_PERCENTAGE.sub(r" \1", _BANNER.sub(r"\1\1\1 \2 \1\1\1", output))


def _detail(run: CheckRunJson) -> str:
    return f"{run_title(run)}\n{run_result(run)}\n\n{run_output(run)}"
