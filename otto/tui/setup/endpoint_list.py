"""The list of endpoints, each with what is known of it."""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widgets import OptionList

from otto.core.text import one_line, plural
from otto.setup.connect import EndpointOption
from otto.setup.probe import Probe
from otto.tui.setup.pane import styled

_LABEL_WIDTH = 30
_PROBLEMS = {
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
    """`found` counts the models of each local server that answered."""

    def __init__(self, probes: Mapping[str, Probe]) -> None:
        super().__init__()
        self._probes = probes
        self.found: dict[str, int] = {}
        self.checking: set[str] = set()

    def show(self, slots: Sequence[EndpointOption], chosen: int) -> None:
        rows = []
        for index, slot in enumerate(slots):
            label = f"{'›' if index == chosen else ' '} {one_line(slot.label, _LABEL_WIDTH - 2)}"
            gap = max(1, (_LABEL_WIDTH if self.screen.size.width >= 76 else 14) - len(label) + 1)
            rows.append(Content(label + " " * gap) + self._state(slot))
        self.set_options(rows)
        self.highlighted = chosen
        self.call_after_refresh(self.scroll_to_highlight)

    def on_resize(self) -> None:
        """The list shrinks when a row has more fields."""
        self.call_after_refresh(self.scroll_to_highlight)

    def _state(self, slot: EndpointOption) -> Content:
        result, hint = self._probes.get(slot.name), f"  {slot.key_hint}" if slot.key_hint else ""
        if slot.name in self.checking:
            return styled(f"checking{hint}")
        if result and result.ok:
            return styled(f"✓ {plural(len(result.models), 'model')}", "$success") + styled(hint)
        if result:
            return styled(f"✗ {_PROBLEMS[result.status]}", "$error") + styled(hint)
        if slot.name in self.found:
            return styled(f"● running here, {plural(self.found[slot.name], 'model')}", "$success")
        return styled(hint.strip())
