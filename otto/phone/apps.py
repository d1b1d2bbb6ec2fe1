"""Finding, opening and installing apps."""

import asyncio

from otto.automation.devices.adb import PACKAGE
from otto.core.errors import ToolError
from otto.phone.backend import MOST_APPS, App
from otto.phone.keywords import fold, has, is_money_app, is_only, is_price
from otto.phone.layout import ScreenItem
from otto.phone.screen_text import quoted
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged, ScreenState

STORE_TRIES = 20
STORE_PAUSE_SECONDS = 0.3

_NAME_CHARS = 255


async def matching(handset: PhoneSession, query: str) -> list[App]:
    apps = (await handset.ask(handset.backend.apps()))[:MOST_APPS]
    usable = (App(app.package, app.name[:_NAME_CHARS]) for app in apps if _is_package(app.package))
    wanted = fold(query)
    return await asyncio.to_thread(lambda: [a for a in usable if wanted in fold(f"{a.package} {a.name}")])


def row(app: App) -> str:
    return f"{app.package} {quoted(app.name, 60)}" if app.name else app.package


async def open_app(handset: PhoneSession, name: str) -> str:
    """Only at its front door: a link or an activity could land past any screen, or pay by itself."""
    found, wanted = await matching(handset, name), fold(name)
    found = [app for app in found if wanted in (fold(app.package), fold(app.name))] or found
    if not found and ("/" in name or ":" in name):
        raise ToolError("Not opened: links and activities are never opened. Give an app's name or package.")
    if not found:
        raise ToolError(f"No app is named {quoted(name, 60)}. phone_apps lists them.")
    if len(found) > 1:
        raise ToolError(f"Several apps match. Give one's package: {', '.join(map(row, found[:10]))}.")
    if is_money_app(found[0].package, found[0].name):
        raise NeedsUser(f"{found[0].package} is a banking or payment app")
    await handset.ask(handset.backend.open(found[0].package))
    return f"Opened {found[0].package}."


async def install(handset: PhoneSession, package: str) -> str:
    check_package(package)
    if any(app.package == package for app in await matching(handset, package)):
        return f"{package} is already installed."
    await handset.ask(handset.backend.store(package))
    sight, button = await _store_page(handset)
    if any(is_price(text) or has("pay", text) for text in button.said):
        raise NeedsUser("this app costs money")
    if not any(is_only("install", text) for text in button.said):
        raise ScreenChanged("Not installed: the store doesn't offer to install it.")
    handset.admit(sight, sight.guard.tap(button.point, button), commit=True)
    await handset.ask(handset.backend.tap(*button.point))
    return "Tapped Install. The download may take a while; phone_apps lists the app once it is there."


def check_package(package: str) -> None:
    if not _is_package(package):
        raise ToolError(f"{quoted(package, 80)} is not a package's name, such as com.example.app.")


async def _store_page(handset: PhoneSession) -> tuple[ScreenState, ScreenItem]:
    """Once it reads the same twice. The app's own button is the highest; lower ones are for other apps."""
    before = None
    for _ in range(STORE_TRIES):
        sight = await handset.read()
        if sight.guard.sensitive:
            raise NeedsUser(sight.guard.sensitive)
        buttons = [thing for thing in sight.things.values() if _is_offer(thing)]
        if buttons and sight.gist == before:
            return sight, min(buttons, key=lambda thing: thing.box[1])
        before = sight.gist
        await asyncio.sleep(0 if buttons else STORE_PAUSE_SECONDS)
    raise ScreenChanged("Not installed: the store shows no Install button for that package.")


def _is_offer(thing: ScreenItem) -> bool:
    return any(
        is_price(text)
        or is_only("install", text)
        or is_only("installed", text)
        or (thing.acts and has("pay", text))
        for text in thing.said
    )


def _is_package(name: str) -> bool:
    return len(name) <= _NAME_CHARS and bool(PACKAGE.fullmatch(name))
