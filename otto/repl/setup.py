"""Connecting a model, a question at a time."""

from otto.core.errors import ConfigError
from otto.repl.chat import Chat
from otto.setup.connect import EndpointForm, save, slots, to_endpoint
from otto.setup.probe import probe


async def set_up(chat: Chat) -> None:
    """Nothing is saved unless the endpoint answers, or the person insists."""
    runtime, page, read = chat.runtime, chat.page, chat.keyboard.read
    offered = [slot for slot in slots(runtime.config, runtime.environ) if slot.kind != "served"]
    choices = {at: slot.label + " (connected)" * slot.connected for at, slot in enumerate(offered)}
    async with chat.asker.floor:
        page.print_text("To pin seats, or to download a model and run it here, use `otto setup`.", "dim")
        if (chosen := await chat.asker.choose("Connect a model", choices)) is None:
            return
        slot = offered[chosen]
        address = slot.address
        if slot.kind != "key":
            address = await read(f"URL ({address}): " if address else "URL: ", guarded=False) or address
        label = "API key (hidden): " if slot.kind == "key" else "API key, if it needs one (hidden): "
        draft = EndpointForm(slot, address, key=await read(label, guarded=False, secret=True))
        result = await probe(to_endpoint(draft, runtime.config), runtime.gateway)
        if result.better_url:
            draft = EndpointForm(slot, result.better_url, key=draft.key)
            result = await probe(to_endpoint(draft, runtime.config), runtime.gateway)
        page.print_text(f"{result.message} {result.fix}".strip())
        if not result.ok and not await chat.asker.confirm("Save it anyway?"):
            raise ConfigError("Nothing was saved. /setup tries again.")
    page.print_text(save(draft, runtime.home, runtime.environ) or "Saved.")
