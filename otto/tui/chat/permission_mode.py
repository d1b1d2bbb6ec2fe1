"""Changing what Otto may do: the key that cycles the modes, and approving a plan."""

from typing import TYPE_CHECKING

from otto.core.options import PERMISSIONS, Permissions
from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.tui.core_client import CoreClient


def after(mode: Permissions, *, busy: bool) -> Permissions:
    """A running turn would act on `full` in the moment that the key passes through it."""
    modes = [name for name in PERMISSIONS if name == mode or not (busy and name == "full")]
    return modes[(modes.index(mode) + 1) % len(modes)]


def set_permissions(page: ChatLayout, link: "CoreClient", mode: Permissions) -> None:
    link.set_permissions(mode)
    page.header.permissions = mode
    page.header.refresh()
    page.status.flash(f"{mode}: {PERMISSIONS[mode]}")


async def approve_plan(page: ChatLayout, link: "CoreClient") -> bool:
    from otto.tui.dialogs.choice import ChoiceDialog

    choices = {
        "auto": "Yes, in auto: it asks only to leave the sandbox",
        "ask": "Yes, and ask before each change",
        "": "Not yet",
    }
    about = "Otto leaves plan mode and carries the plan out."
    chosen = await page.app.push_screen_wait(ChoiceDialog("Run the plan?", about, choices))
    if chosen:
        set_permissions(page, link, "auto" if chosen == "auto" else "ask")
    return bool(chosen)
