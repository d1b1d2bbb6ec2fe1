"""The list of endpoints in the setup screen's Keys pane, with the status of each."""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widgets import OptionList

from otto.core.text import one_line, plural
from otto.setup.connect import EndpointOption
from otto.setup.probe import ProbeResult
from otto.tui.setup.pane import styled

_LABEL_WIDTH = 30
_PROBLEM_LABELS = {
    "bad_key": "bad key",
    "no_credit": "no credit",
    "unreachable": "unreachable",
    "tls": "TLS fault",
    "proxy": "proxy fault",
    "wrong_url": "wrong URL",
    "no_models": "no chat models",
    "error": "failed",
}


class EndpointList(OptionList, can_focus=False):
    """The endpoints that can be set up.

    `probes` has the result of each one's latest connection test, by name.
    """

    def __init__(self, probes: Mapping[str, ProbeResult]) -> None:
        super().__init__()
        self._probes = probes
        # How many models each server that was found on this computer has, by name.
        self.model_counts: dict[str, int] = {}
        # The names of the endpoints that are being checked now.
        self.checking: set[str] = set()

    def show(self, options: Sequence[EndpointOption], chosen_index: int) -> None:
        label_width = _LABEL_WIDTH if self.screen.size.width >= 76 else 14
        rows = []
        for index, option in enumerate(options):
            label = f"{'›' if index == chosen_index else ' '} {one_line(option.label, _LABEL_WIDTH - 2)}"
            gap = max(1, label_width - len(label) + 1)
            rows.append(Content(label + " " * gap) + self._status(option))
        self.set_options(rows)
        self.highlighted = chosen_index
        self.call_after_refresh(self.scroll_to_highlight)

    def on_resize(self) -> None:
        """Keep the highlight in view. The list shrinks when the chosen endpoint has more fields."""
        self.call_after_refresh(self.scroll_to_highlight)

    def _status(self, option: EndpointOption) -> Content:
        probe = self._probes.get(option.name)
        hint = f"  {option.key_hint}" if option.key_hint else ""
        if option.name in self.checking:
            return styled(f"checking{hint}")
        if probe and probe.ok:
            return styled(f"✓ {plural(len(probe.models), 'model')}", "$success") + styled(hint)
        if probe:
            return styled(f"✗ {_PROBLEM_LABELS[probe.status]}", "$error") + styled(hint)
        if option.name in self.model_counts:
            return styled(f"● running here, {plural(self.model_counts[option.name], 'model')}", "$success")
        return styled(hint.strip())
