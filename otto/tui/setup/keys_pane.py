"""The setup screen's Keys pane, where the user adds and removes API keys and model servers."""

from dataclasses import replace
from typing import ClassVar, Literal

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
from otto.setup.llama_cpp import SUGGESTED_MODEL
from otto.setup.probe import ProbeResult
from otto.tui.labels import progress_text
from otto.tui.setup.endpoint_list import EndpointList
from otto.tui.setup.pane import Hints, SetupPane, styled
from otto.tui.setup.state import SetupState
from otto.tui.text_field import TextField

# The fields that each kind of endpoint needs. "key" is a vendor, "url" is a known server, "new" is any other
# server, and "served" is a model that Otto runs on this computer.
_FIELDS_BY_KIND = {
    "key": ("key",),
    "url": ("address", "key"),
    "new": ("address", "name", "key"),
    "served": ("address",),
}
_PROGRESS_BAR_WIDTH = 24

# What the message on screen is waiting for: Ctrl+S to save an endpoint that failed its check, a second Ctrl+R
# to remove one, or the choice of which vendor a key belongs to.
_AwaitedAnswer = Literal["save", "remove", "vendor"] | None


class KeysPane(SetupPane):
    """The user picks an endpoint and enters its key or address. Otto checks it, and saves it if it works."""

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
        """An endpoint passed its check and was saved."""

    def __init__(self, state: SetupState) -> None:
        super().__init__()
        self._state = state
        self._options: list[EndpointOption] = []
        self._index = 0
        # Until the user moves in the list or submits, the pane may change the selection for them.
        self._user_has_chosen = False
        self._connect_worker: Worker[None] | None = None
        self._submitted_form: EndpointForm | None = None
        self._awaited: _AwaitedAnswer = None
        self._list = EndpointList(state.probes)
        self._fields = {"address": TextField(), "name": TextField("optional"), "key": TextField(secret=True)}
        self._fields["address"].intercept_paste = self._intercept_pasted_key
        self._fields["name"].intercept_paste = self._intercept_pasted_key
        self._labels = {"address": Label("URL"), "name": Label("Name"), "key": Label("Key")}
        self._rows = {name: Horizontal(self._labels[name], field) for name, field in self._fields.items()}
        self._message = Static(id="message")

    def compose(self) -> ComposeResult:
        yield Static("Paste a key from any vendor, or choose a server.", id="invitation")
        yield from (self._list, *self._rows.values(), self._message)

    def on_mount(self) -> None:
        self._options = self._state.endpoint_options
        self._select(next((index for index, option in enumerate(self._options) if option.connected), 0))
        for option in self._options:
            if option.connected:
                self._check_saved_endpoint(option.name)
        self._discover_local_servers()

    def hints(self) -> Hints:
        if self._is_connecting:
            return (("escape", "cancel"),)
        hints = [("↑↓", "choose"), ("enter", "check")]
        if self._awaited == "save":
            hints.append(("ctrl+s", "save anyway"))
        hints += [("tab", "next"), ("escape", "close")]
        if self._selected.connected:
            hints.append(("ctrl+r", "remove"))
        return tuple(hints)

    def tab_stops(self) -> list[Widget]:
        return [self._fields[name] for name in _FIELDS_BY_KIND[self._selected.kind]]

    def reload(self) -> None:
        selected_name = self._selected.name
        self._options = self._state.endpoint_options
        self._index = self._index_of(selected_name)
        self._draw_list()

    def move_highlight(self, lines: int) -> None:
        self._user_has_chosen = True
        index = min(max(0, self._index + lines), len(self._options) - 1)
        if self._awaited == "vendor":
            # The user is choosing which vendor the key belongs to, so the key stays in its field.
            self._select(index, self._fields["key"].value)
            self._awaited = "vendor"
        else:
            self._select(index)

    def cancel(self) -> bool:
        if not self._connect_worker or not self._is_connecting:
            return False
        self._connect_worker.cancel()
        self._connect_worker = None
        self._show_message(styled("Cancelled. Nothing was saved."))
        return True

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.move_highlight(event.option_index - self._index)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._fields["key"] and event.value:
            self._select_vendor_of_key()

    def on_input_submitted(self) -> None:
        if self._is_connecting and self._form() == self._submitted_form:
            return
        self._select_vendor_of_key()
        key = trim(self._fields["key"].value)
        selected = self._selected
        # A key must not be sent to a vendor unless the user chose that vendor or the key's prefix names it.
        vendor_is_unknown = key and selected.kind == "key" and issuer_of(key) != selected.name
        must_ask = vendor_is_unknown and not self._user_has_chosen
        self._user_has_chosen = True
        if must_ask:
            question = f"Whose key is this? Choose with ↑↓ (now {selected.label}), and press Enter."
            self._show_message(styled(question, "$warning"), awaits="vendor")
            return
        self._submitted_form = self._form()
        self._connect_worker = self._connect(self._submitted_form)
        self._show_message(styled("Starting…" if selected.kind == "served" else "Checking…"))

    def action_save_anyway(self) -> None:
        if self._awaited == "save":
            self._connect_worker = self._connect(self._form(), check_first=False)

    def action_remove(self) -> None:
        if self._awaited == "remove":
            self._remove(self._selected)
        elif self._selected.connected:
            question = f"Press Ctrl+R again to remove {self._selected.label} and its saved key."
            self._show_message(styled(question, "$warning"), awaits="remove")

    @property
    def _selected(self) -> EndpointOption:
        return self._options[self._index]

    @property
    def _is_connecting(self) -> bool:
        return self._connect_worker is not None and not self._connect_worker.is_finished

    def _index_of(self, name: str | None) -> int:
        """The index of the named endpoint, or 0 if there is none."""
        return next((index for index, option in enumerate(self._options) if option.name == name), 0)

    def _form(self) -> EndpointForm:
        fields = self._fields
        return EndpointForm(
            self._selected,
            address=fields["address"].value,
            name=fields["name"].value,
            key=fields["key"].value,
        )

    def _intercept_pasted_key(self, pasted: str) -> bool:
        """Move an API key that was pasted into a visible field to the masked Key field.

        Returns whether the pasted text was an API key.
        """
        key = trim(pasted)
        if find_pasted_key(key) != key:
            return False
        if self._user_has_chosen and self._selected.kind != "served":
            self._fields["key"].value = key
        else:
            self._select(self._index_of(issuer_of(key)), key)
        return True

    def _select_vendor_of_key(self) -> None:
        """Select the vendor that the key's prefix names, unless the key is for the user's own URL."""
        key = self._fields["key"].value
        issuer = issuer_of(trim(key))
        if issuer and issuer != self._selected.name and self._selected.kind == "key":
            self._select(self._index_of(issuer), key)

    def _select(self, index: int, key: str = "") -> None:
        """Select an endpoint and reset the fields for it. The key field starts with `key`."""
        self.cancel()
        self._index = index
        option = self._selected
        is_served = option.kind == "served"
        for name, row in self._rows.items():
            row.display = name in _FIELDS_BY_KIND[option.kind]
        default_address = SUGGESTED_MODEL.source if is_served else ""
        for name, value in (("address", option.address or default_address), ("name", ""), ("key", key)):
            self._fields[name].value = value
            self._fields[name].cursor_position = len(value)
        if is_served:
            self._fields["address"].select_all()
        self._labels["address"].update("Model" if is_served else "URL")
        self._fields["address"].placeholder = "file.gguf, or owner/repo" if is_served else "https://host/v1"
        self._fields["key"].placeholder = _key_placeholder(option)
        if self.display:
            self.screen.set_focus(self.tab_stops()[0])
        self._show_message(self._advice())

    def _advice(self) -> Content:
        """What to tell the user about the selected endpoint."""
        option = self._selected
        probe = self._state.probes.get(option.name)
        if probe and not probe.ok:
            return _failure_message(probe)
        if option.kind == "served":
            return styled(self._state.serving_advice)
        if option.name in self._list.model_counts and not option.connected:
            return styled(f"{option.label} is running on this computer. Press Enter to use it.", "$success")
        if option.kind == "key":
            return styled(f"Keys are saved in {self._state.key_file}, which only you can read.")
        return styled("Any OpenAI-compatible server will do.")

    def _show_message(self, message: Content, awaits: _AwaitedAnswer = None) -> None:
        self._awaited = awaits
        self._message.update(message)
        self._draw_list()
        self.post_message(self.Changed())

    def _draw_list(self) -> None:
        self._list.show(self._options, self._index)

    @work(group="checks")
    async def _check_saved_endpoint(self, name: str) -> None:
        self._list.checking.add(name)
        self._draw_list()
        await self._state.check(name)
        self._list.checking.discard(name)
        self._draw_list()
        if not (self._user_has_chosen or self._awaited or self._is_connecting):
            self._show_message(self._advice())

    @work(group="checks")
    async def _discover_local_servers(self) -> None:
        """Look for servers on this computer. If one is running and nothing else is set up, select it."""
        addresses = {
            option.name: option.address
            for option in self._options
            if option.name in PRESETS and option.kind == "url" and not option.connected
        }
        model_counts = self._list.model_counts = await self._state.discover(addresses)
        usable_indexes = [
            index for index, option in enumerate(self._options) if model_counts.get(option.name)
        ]
        user_has_begun = self._user_has_chosen or self._fields["key"].value
        if usable_indexes and not user_has_begun and not any(option.connected for option in self._options):
            self._select(usable_indexes[0])
        self._draw_list()

    @work(group="connect", exclusive=True)
    async def _connect(self, form: EndpointForm, *, check_first: bool = True) -> None:
        probe = ProbeResult("ok", "Saved.")
        warning = ""
        try:
            if check_first:
                probe = await self._state.test_connection(form, self._show_progress)
            # An account with no credit still has a valid key, so that is saved too.
            if probe.status in ("ok", "no_credit"):
                warning = await self._state.save(form, probe)
            can_save_anyway = check_first and probe.status not in ("bad_key", "no_credit")
        except OttoError as error:
            probe = ProbeResult("error", str(error))
            can_save_anyway = False
        self._connect_worker = None
        if not probe.ok:
            self._show_failure(form, probe, can_save_anyway=can_save_anyway)
            return
        self._select(self._index)
        if warning:
            self._show_message(styled(f"! {warning}", "$warning"))
        else:
            self._show_message(styled(f"✓ {probe.message} {probe.fix}", "$success"))
            self.post_message(self.Connected())

    def _show_failure(self, form: EndpointForm, probe: ProbeResult, *, can_save_anyway: bool) -> None:
        if probe.better_url and form.option.kind != "key":
            self._fields["address"].value = probe.better_url
            probe = replace(probe, fix="It answers with /v1 at the end, so Otto added that. Press Enter.")
        elif probe.status == "bad_key":
            self.screen.set_focus(self._fields["key"])
            self._fields["key"].select_all()
        self._show_message(_failure_message(probe), awaits="save" if can_save_anyway else None)

    def _show_progress(self, stage: str, done: int, total: int | None) -> None:
        if not self._is_connecting:
            return
        message = styled(progress_text(stage, done, total))
        if total:
            filled = round(_PROGRESS_BAR_WIDTH * done / total)
            unfilled = styled("━" * (_PROGRESS_BAR_WIDTH - filled) + " ", "$foreground 25%")
            message = styled("━" * filled, "$primary") + unfilled + message
        self._message.update(message)

    @work(group="connect", exclusive=True)
    async def _remove(self, option: EndpointOption) -> None:
        try:
            await self._state.remove(option.name)
        except OttoError as error:
            self._show_message(styled(f"✗ {error}", "$error"))
            return
        self._select(self._index)
        if self._selected.name == option.name and self._selected.connected:
            self._show_message(styled("Its key is still in the environment."))
        else:
            self._show_message(styled(f"{option.label} is removed."))


def _key_placeholder(option: EndpointOption) -> str:
    if option.key_hint:
        return f"Enter keeps {option.key_hint}"
    return "Paste your key" if option.kind == "key" else "if it needs one"


def _failure_message(probe: ProbeResult) -> Content:
    # The usual advice for a bad key is to open this screen. The user is already here.
    fix = "Paste the right key, and press Enter." if probe.status == "bad_key" else probe.fix
    return styled(f"✗ {probe.message} {fix}", "$error")
