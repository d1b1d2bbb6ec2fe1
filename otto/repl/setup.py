"""`/setup` in `otto chat`: connecting a model, one question at a time."""

from otto.core.errors import ConfigError
from otto.repl.chat import ReplChat
from otto.setup.connect import (
    EndpointForm,
    EndpointOption,
    endpoint_from_form,
    endpoint_options,
    save_endpoint,
)
from otto.setup.probe import probe_endpoint


async def connect_model(chat: ReplChat) -> None:
    """Ask for an endpoint and try it. Nothing is saved unless it answers, or the user insists."""
    runtime = chat.runtime
    option = await _choose_endpoint(chat)
    if not option:
        return
    form = await _fill_in_form(chat, option)
    result = await probe_endpoint(endpoint_from_form(form, runtime.config), runtime.gateway)
    if result.better_url:
        form = EndpointForm(option, result.better_url, key=form.key)
        result = await probe_endpoint(endpoint_from_form(form, runtime.config), runtime.gateway)
    chat.printer.print_text(f"{result.message} {result.fix}".strip())
    if not result.ok and not await chat.prompter.confirm("Save it anyway?"):
        raise ConfigError("Nothing was saved. /setup tries again.")
    chat.printer.print_text(save_endpoint(form, runtime.home, runtime.environ) or "Saved.")


async def _choose_endpoint(chat: ReplChat) -> EndpointOption | None:
    options = [
        option
        for option in endpoint_options(chat.runtime.config, chat.runtime.environ)
        if option.kind != "served"
    ]
    labels = {
        index: f"{option.label} (connected)" if option.connected else option.label
        for index, option in enumerate(options)
    }
    chat.printer.print_text(
        "To pin seats, or to download a model and run it here, run `otto setup` in another terminal.", "dim"
    )
    index = await chat.prompter.choose("Connect a model", labels)
    return None if index is None else options[index]


async def _fill_in_form(chat: ReplChat, option: EndpointOption) -> EndpointForm:
    address = option.address
    key_label = "API key (hidden): "
    async with chat.prompter.lock:
        if option.kind != "key":
            address_label = f"URL ({address}): " if address else "URL: "
            address = await chat.input.read_answer(address_label, guarded=False) or address
            key_label = "API key, if it needs one (hidden): "
        key = await chat.input.read_answer(key_label, guarded=False, secret=True)
    return EndpointForm(option, address, key=key)
