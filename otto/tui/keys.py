"""Two corrections to the way that Textual handles keys."""

from textual import events
from textual.keys import key_to_character
from textual.widget import Widget


def drop_chord_letter(event: events.Key) -> None:
    """Stop a shortcut such as Alt+O from also typing its letter, which Textual does by default.

    On a Mac, Option and a letter make a different character. That is text, and is kept.
    """
    modifiers, _, key_name = event.key.rpartition("+")
    if "alt" in modifiers and event.character:
        own_character = key_to_character(key_name) or ""
        if event.character.lower() == own_character.lower():
            event.character = None


async def run_own_binding(widget: Widget, event: events.Key) -> bool:
    """Run the widget's own binding for a key at once, and say whether it had one.

    Textual runs a binding only after its key has bubbled up to the app. In a burst of typing, the characters
    that follow would be inserted first.
    """
    if event.is_printable:
        return False
    active = widget.screen.active_bindings.get(event.key)
    if not active or active.node is not widget:
        return False
    return await widget.app.run_action(active.binding.action, widget)
