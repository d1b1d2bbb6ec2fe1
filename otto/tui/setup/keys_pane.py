"""The Keys pane: pick an endpoint, give what it needs, and see it checked."""

from dataclasses import replace
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label, OptionList, Static
from textual.worker import Worker

from otto.config.normalize import trim
from otto.config.presets import PRESETS, find_pasted_key, issuer_of
from otto.core.errors import OttoError
from otto.setup.connect import EndpointForm, EndpointOption
from otto.setup.llama import SUGGESTED
from otto.setup.probe import Probe
from otto.tui.labels import progress_text
from otto.tui.setup.endpoint_list import EndpointList
from otto.tui.setup.pane import Hints, SetupPane, styled
from otto.tui.setup.state import SetupState
from otto.tui.text_field import TextField

_FIELDS = {
    "key": ("key",),
    "url": ("address", "key"),
    "new": ("address", "name", "key"),
    "served": ("address",),
}


class KeysPane(SetupPane):
    title = "Keys"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save_anyway"), Binding("ctrl+r", "remove")]
    DEFAULT_CSS = """
    KeysPane {
        & OptionList { height: 1fr; max-height: 13; }
        & Horizontal { height: 1; }
        & Label { width: 7; text-style: bold; }
        & Input { width: 1fr; }
        & #message { height: auto; max-height: 5; min-height: 2; }
    }
    """

    class Connected(Message):
        pass

    def __init__(self, desk: SetupState) -> None:
        super().__init__()
        self._desk = desk
        self._slots: list[EndpointOption] = []
        self._index = 0
        self._untouched = True
        self._connecting: Worker[None] | None = None
        self._submitted: EndpointForm | None = None
        self._offer = ""
        self._list = EndpointList(desk.probes)
        self._fields = {"address": TextField(), "name": TextField("optional"), "key": TextField(secret=True)}
        self._fields["address"].intercept_paste = self._fields["name"].intercept_paste = self._take_key
        self._labels = {"address": Label("URL"), "name": Label("Name"), "key": Label("Key")}
        self._rows = {name: Horizontal(self._labels[name], field) for name, field in self._fields.items()}
        self._message = Static(id="message")

    def compose(self) -> ComposeResult:
        yield Static("Paste a key from any vendor, or choose a server.", id="invitation")
        yield from (self._list, *self._rows.values(), self._message)

    def on_mount(self) -> None:
        self._slots = self._desk.endpoint_options
        self._select(next((index for index, slot in enumerate(self._slots) if slot.connected), 0))
        for slot in self._slots:
            if slot.connected:
                self._check(slot.name)
        self._discover()

    def hints(self) -> Hints:
        if self._busy:
            return (("escape", "cancel"),)
        offer = (("ctrl+s", "save anyway"),) if self._offer == "save" else ()
        removal = (("ctrl+r", "remove"),) if self._slot.connected else ()
        return (("↑↓", "choose"), ("enter", "check"), *offer, ("tab", "next"), ("escape", "close"), *removal)

    def tab_stops(self) -> list[Widget]:
        return [self._fields[name] for name in _FIELDS[self._slot.kind]]

    def reload(self) -> None:
        name, self._slots = self._slot.name, self._desk.endpoint_options
        self._index = next((index for index, slot in enumerate(self._slots) if slot.name == name), 0)
        self._draw()

    def move_highlight(self, lines: int) -> None:
        self._untouched = False
        asking = self._offer == "whose"
        self._select(
            min(max(0, self._index + lines), len(self._slots) - 1), self._fields["key"].value * asking
        )
        self._offer = "whose" * asking

    def cancel(self) -> bool:
        busy = self._busy
        if self._connecting and busy:
            self._connecting.cancel()
            self._connecting = None
            self._say(styled("Cancelled. Nothing was saved."))
        return busy

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.move_highlight(event.option_index - self._index)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._fields["key"] and event.value:
            self._follow_key()

    def on_input_submitted(self) -> None:
        if self._busy and self._draft() == self._submitted:
            return
        self._follow_key()
        key = trim(self._fields["key"].value)
        if self._untouched and key and self._slot.kind == "key" and issuer_of(key) != self._slot.name:
            self._untouched = False
            ask = f"Whose key is this? Choose with ↑↓ (now {self._slot.label}), and press Enter."
            self._say(styled(ask, "$warning"), "whose")
            return
        self._untouched, self._submitted = False, self._draft()
        self._connecting = self._connect(self._submitted)
        self._say(styled("Starting…" if self._slot.kind == "served" else "Checking…"))

    def action_save_anyway(self) -> None:
        if self._offer == "save":
            self._connecting = self._connect(self._draft(), check=False)

    def action_remove(self) -> None:
        if self._offer == "remove":
            self._remove(self._slot)
        elif self._slot.connected:
            self._say(
                styled(f"Press Ctrl+R again to remove {self._slot.label} and its saved key.", "$warning"),
                "remove",
            )

    @property
    def _slot(self) -> EndpointOption:
        return self._slots[self._index]

    @property
    def _busy(self) -> bool:
        return self._connecting is not None and not self._connecting.is_finished

    def _draft(self) -> EndpointForm:
        return EndpointForm(self._slot, *(field.value for field in self._fields.values()))

    def _take_key(self, pasted: str) -> bool:
        """A key pasted into a field that shows its text goes to the masked one."""
        key = trim(pasted)
        if find_pasted_key(key) != key:
            return False
        names = [slot.name for slot in self._slots]
        if self._untouched or self._slot.kind == "served":
            self._select(names.index(issuer_of(key) or names[0]), key)
        else:
            self._fields["key"].value = key
        return True

    def _follow_key(self) -> None:
        """A key that names its vendor goes to that vendor, unless it is for a URL of the person's own."""
        key, slot = self._fields["key"].value, self._slot
        issuer = issuer_of(trim(key))
        if issuer and issuer != slot.name and slot.kind == "key":
            self._select([other.name for other in self._slots].index(issuer), key)

    def _select(self, index: int, key: str = "") -> None:
        self.cancel()
        self._index = index
        slot, fields = self._slot, self._fields
        for name, row in self._rows.items():
            row.display = name in _FIELDS[slot.kind]
        self._labels["address"].update("Model" if slot.kind == "served" else "URL")
        address = slot.address or (SUGGESTED.source if slot.kind == "served" else "")
        for name, value in (("address", address), ("name", ""), ("key", key)):
            fields[name].value, fields[name].cursor_position = value, len(value)
        if slot.kind == "served":
            fields["address"].select_all()
        fields["address"].placeholder = (
            "file.gguf, or owner/repo" if slot.kind == "served" else "https://host/v1"
        )
        wanted = "Paste your key" if slot.kind == "key" else "if it needs one"
        fields["key"].placeholder = f"Enter keeps {slot.key_hint}" if slot.key_hint else wanted
        if self.display:
            self.screen.set_focus(self.tab_stops()[0])
        self._explain()

    def _explain(self) -> None:
        slot = self._slot
        result = self._desk.probes.get(slot.name)
        if result and not result.ok:
            self._say(_fault(result))
        elif slot.kind == "served":
            self._say(styled(self._desk.serving_advice))
        elif slot.name in self._list.found and not slot.connected:
            self._say(styled(f"{slot.label} is running on this computer. Press Enter to use it.", "$success"))
        elif slot.kind == "key":
            self._say(styled(f"Keys are saved in {self._desk.key_file}, which only you can read."))
        else:
            self._say(styled("Any OpenAI-compatible server will do."))

    def _say(self, message: Content, offer: str = "") -> None:
        self._offer = offer
        self._message.update(message)
        self._draw()
        self.post_message(self.Changed())

    def _draw(self) -> None:
        self._list.show(self._slots, self._index)

    @work(group="checks")
    async def _check(self, name: str) -> None:
        self._list.checking.add(name)
        self._draw()
        await self._desk.check(name)
        self._list.checking.discard(name)
        self._draw()
        if self._untouched and not self._offer and not self._busy:
            self._explain()

    @work(group="checks")
    async def _discover(self) -> None:
        servers = {
            s.name: s.address
            for s in self._slots
            if s.name in PRESETS and s.kind == "url" and not s.connected
        }
        self._list.found = await self._desk.discover(servers)
        usable = [index for index, slot in enumerate(self._slots) if self._list.found.get(slot.name)]
        if (
            usable
            and self._untouched
            and not self._fields["key"].value
            and not any(slot.connected for slot in self._slots)
        ):
            self._select(usable[0])
        self._draw()

    @work(group="connect", exclusive=True)
    async def _connect(self, draft: EndpointForm, check: bool = True) -> None:
        try:
            result = (
                await self._desk.test_connection(draft, self._progress) if check else Probe("ok", "Saved.")
            )
            # An empty account is not a wrong key.
            warning = await self._desk.save(draft, result) if result.status in ("ok", "no_credit") else ""
        except OttoError as error:
            result, warning, check = Probe("error", str(error)), "", False
        self._connecting = None
        if result.ok:
            self._select(self._index)
            self._say(
                styled(f"! {warning}", "$warning")
                if warning
                else styled(f"✓ {result.message} {result.fix}", "$success")
            )
            if not warning:
                self.post_message(self.Connected())
        else:
            self._failed(draft, result, savable=check and result.status not in ("bad_key", "no_credit"))

    def _failed(self, draft: EndpointForm, result: Probe, savable: bool) -> None:
        if result.better_url and draft.slot.kind != "key":
            self._fields["address"].value = result.better_url
            result = replace(result, fix="It answers with /v1 at the end, so that is added. Press Enter.")
        elif result.status == "bad_key":
            self.screen.set_focus(self._fields["key"])
            self._fields["key"].select_all()
        self._say(_fault(result), "save" if savable else "")

    def _progress(self, stage: str, done: int, total: int | None) -> None:
        if self._busy:
            filled = round(24 * done / total) if total else 0
            bar = styled("━" * filled, "$primary") + styled("━" * (24 - filled) + " ", "$foreground 25%")
            self._message.update((bar if total else Content()) + styled(progress_text(stage, done, total)))

    @work(group="connect", exclusive=True)
    async def _remove(self, slot: EndpointOption) -> None:
        try:
            await self._desk.remove(slot.name)
        except OttoError as error:
            self._say(styled(f"✗ {error}", "$error"))
            return
        self._select(self._index)
        kept = self._slot.name == slot.name and self._slot.connected
        self._say(styled("Its key is still in the environment." if kept else f"{slot.label} is removed."))


def _fault(result: Probe) -> Content:
    """A probe's own advice would send the person to this screen."""
    fix = "Paste the right key, and press Enter." if result.status == "bad_key" else result.fix
    return styled(f"✗ {result.message} {fix}", "$error")
