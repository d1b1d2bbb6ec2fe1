"""Lists, opens and installs a phone's apps. It never opens a banking app or installs one that costs money."""

import asyncio

from otto.automation.devices.adb import PACKAGE_NAME
from otto.core.errors import ToolError
from otto.phone.backend import MAX_APPS, App
from otto.phone.keywords import fold, has_keyword, is_money_app, is_only_keywords, is_price
from otto.phone.layout import ScreenItem
from otto.phone.screen_text import quoted
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged, ScreenState

# How many times the screen is read while waiting for an app's page in the store.
MAX_STORE_READS = 20
STORE_PAUSE_SECONDS = 0.3

_MAX_NAME_CHARS = 255


async def find_apps(session: PhoneSession, query: str) -> list[App]:
    """The installed apps whose package or name contains `query`."""
    apps = (await session.call_backend(session.backend.apps()))[:MAX_APPS]
    usable = (App(app.package, app.name[:_MAX_NAME_CHARS]) for app in apps if _is_package(app.package))
    wanted = fold(query)
    return await asyncio.to_thread(
        lambda: [app for app in usable if wanted in fold(f"{app.package} {app.name}")]
    )


def describe_app(app: App) -> str:
    return f"{app.package} {quoted(app.name, 60)}" if app.name else app.package


async def open_app(session: PhoneSession, name: str) -> str:
    """Open an app at its start screen, and return a sentence that says so.

    Links and activities (Android's name for an app's inner screens) are never opened. Opening one could skip
    the screens that `payment_guard` checks, or could pay by itself.
    """
    found = await find_apps(session, name)
    wanted = fold(name)
    found = [app for app in found if wanted in (fold(app.package), fold(app.name))] or found
    if not found and ("/" in name or ":" in name):
        raise ToolError("Not opened: links and activities are never opened. Give an app's name or package.")
    if not found:
        raise ToolError(f"No app is named {quoted(name, 60)}. phone_apps lists them.")
    if len(found) > 1:
        raise ToolError(
            f"Several apps match. Give one's package: {', '.join(map(describe_app, found[:10]))}."
        )
    if is_money_app(found[0].package, found[0].name):
        raise NeedsUser(f"{found[0].package} is a banking or payment app")
    await session.call_backend(session.backend.open(found[0].package))
    return f"Opened {found[0].package}."


async def install_app(session: PhoneSession, package: str) -> str:
    """Open the app's page in the store, and tap Install if it is free. Returns what happened."""
    check_package(package)
    if any(app.package == package for app in await find_apps(session, package)):
        return f"{package} is already installed."
    await session.call_backend(session.backend.store(package))
    state, button = await _wait_for_store_page(session)
    if any(is_price(text) or has_keyword("pay", text) for text in button.folded_labels):
        raise NeedsUser("this app costs money")
    if not any(is_only_keywords("install", text) for text in button.folded_labels):
        raise ScreenChanged("Not installed: the store doesn't offer to install it.")
    session.require_allowed(state, state.guard.assess_tap(button.tap_point, button), commit=True)
    await session.call_backend(session.backend.tap(*button.tap_point))
    return "Tapped Install. The download may take a while; phone_apps lists the app once it is there."


def check_package(package: str) -> None:
    if not _is_package(package):
        raise ToolError(f"{quoted(package, 80)} is not a package's name, such as com.example.app.")


async def _wait_for_store_page(session: PhoneSession) -> tuple[ScreenState, ScreenItem]:
    """Wait until the store's page has stopped changing. Returns the page and the app's main button.

    The main button is the topmost one that installs, buys or opens an app. The lower ones belong to other
    apps that the store suggests.
    """
    previous_content = None
    for _ in range(MAX_STORE_READS):
        state = await session.read_screen()
        if state.guard.sensitive_reason:
            raise NeedsUser(state.guard.sensitive_reason)
        buttons = [item for item in state.items.values() if _is_store_button(item)]
        if buttons and state.content == previous_content:
            return state, min(buttons, key=lambda item: item.box.top)
        previous_content = state.content
        await asyncio.sleep(0 if buttons else STORE_PAUSE_SECONDS)
    raise ScreenChanged("Not installed: the store shows no Install button for that package.")


def _is_store_button(item: ScreenItem) -> bool:
    """Whether this is a button to install, buy or open an app."""
    return any(
        is_price(text)
        or is_only_keywords("install", text)
        or is_only_keywords("installed", text)
        or (item.is_interactive and has_keyword("pay", text))
        for text in item.folded_labels
    )


def _is_package(name: str) -> bool:
    return len(name) <= _MAX_NAME_CHARS and bool(PACKAGE_NAME.fullmatch(name))
