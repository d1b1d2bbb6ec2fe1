"""The phone tools, called directly, so that no hold or permission check hides a gap in the guard."""

import random
import re

import pytest

from otto.core.errors import ToolError
from otto.core.tools import Effect, ToolContext, ToolOutput
from otto.phone import apps
from otto.phone.backend import KEYS
from otto.phone.remote_backend import RemotePhone
from otto.phone.screen_text import MAX_BYTES
from otto.phone.tools import phone_tools
from tests.support.needs import THOROUGH
from tests.support.shop import BANK, CARD, CHAT, CODE, FREE_APP, PAID_APP, PASSWORD, ROW, SHOP, Shop

KEY = "sk-test-0123456789abcdef"
CONTEXT = ToolContext(lambda text: None, lambda path: None, 30_000, secrets=[KEY])


class PhoneTools:
    """The phone tools on a simulated shop. Calling it runs a tool, and turns an error into a result."""

    def __init__(self, *pages):
        self.shop = Shop()
        self.shop.pages += pages
        self.tools = {tool.spec.name: tool for tool in phone_tools(RemotePhone(self.shop.call))}

    async def __call__(self, name, **arguments):
        try:
            return await self.tools[f"phone_{name}"].run(arguments, CONTEXT)
        except ToolError as error:
            return ToolOutput(str(error), ok=False)

    def show_elements(self, *elements):
        self.shop._do_screen = lambda: {"app": SHOP, "width": 1080, "height": 2400, "elements": [*elements]}

    def actions_sent(self):
        return [method for method, _ in self.shop.calls if method not in ("screen", "apps")]


async def phone_on_page(*pages):
    phone = PhoneTools(*pages)
    phone.first_screen = (await phone("screen")).text
    return phone


def element_number(text, label):
    return int(re.search(rf'\[(\d+)\] \w+ "{label}"', text)[1])


def test_only_installing_and_committing_are_irreversible():
    tools = PhoneTools().tools
    assert len(tools) == 8
    irreversible = [name for name, tool in tools.items() if tool.effect({}) is Effect.IRREVERSIBLE]
    assert irreversible == ["phone_install", "phone_commit"]


async def test_a_setting_is_changed_and_shown():
    phone = PhoneTools()
    before = (await phone("settings", page="wifi")).text
    after = (await phone("act", action="tap", element=element_number(before, "Wi-Fi"))).text
    assert '[1] switch "Wi-Fi" off' in before and '[1] switch "Wi-Fi" on' in after and phone.shop.wifi


async def test_a_number_or_a_point_from_an_earlier_screen_taps_nothing():
    for target in ({"element": 3}, {"x": 500, "y": 2 * ROW + 9}):
        phone = await phone_on_page("milk")
        assert element_number(phone.first_screen, "Add to cart") == 3
        phone.shop.go("cart")
        result = await phone("act", action="tap", **target)
        assert not result.ok and "Checkout" in result.text and phone.actions_sent() == []
        assert not (await phone("commit", element=3)).ok and phone.actions_sent() == []


async def test_a_message_is_sent_only_by_a_commit_on_an_unchanged_screen():
    phone = await phone_on_page("chat")
    assert (await phone("act", action="type", label="Message", text="On my way")).ok
    for action in ({"action": "tap", "label": "Send"}, {"action": "press", "key": "enter"}):
        assert "use phone_commit" in (await phone("act", **action)).text
    assert "newline" in (await phone("act", action="type", text="!\n")).text
    phone.shop.fields["Message"] += " out"
    assert "has changed" in (await phone("commit", label="Send")).text and phone.shop.sent == []
    assert (await phone("commit", action="press", key="enter")).ok and phone.shop.sent == ["On my way out"]


@pytest.mark.parametrize("pieces", [[CARD], ["4242"] * 4, list(CARD), [CODE], list(CODE), [f"use {KEY}"]])
async def test_a_secret_is_not_typed_into_an_ordinary_field_whole_or_in_pieces(pieces):
    phone = await phone_on_page("chat")
    await phone("open", app="Grocer")
    result = [await phone("act", action="type", label="Search products", text=piece) for piece in pieces]
    assert any(each.summary.startswith("handed over") for each in result) and phone.shop.secrets == []


@pytest.mark.parametrize("page", ["login", "card", "bank"])
@pytest.mark.parametrize("key", ["back", "home"])
async def test_a_sensitive_screen_shows_nothing_and_can_only_be_left(page, key):
    phone = await phone_on_page("shop", page)
    assert (
        "hand over" in phone.first_screen
        and "[" not in phone.first_screen
        and PASSWORD not in phone.first_screen
    )
    actions = [
        {"x": 9, "y": ROW + 9},
        {"action": "swipe", "direction": "up"},
        {"action": "type", "text": "a"},
    ]
    for action in [*actions, {"action": "press", "key": "enter"}]:
        assert (await phone("act", **{"action": "tap"} | action)).summary.startswith("handed over")
    assert (await phone("look")).summary.startswith("handed over") and phone.actions_sent() == []
    assert "[" in (await phone("act", action="press", key=key)).text


async def test_only_web_links_are_typed():
    phone = await phone_on_page("shop")
    for text in ("javascript:buy()", "grocer://pay", "https://example.com/milk"):
        await phone("act", action="type", label="Search products", text=text)
    assert phone.shop.fields == {"Search products": "https://example.com/milk"}


async def test_a_form_that_comes_up_during_a_screenshot_is_not_shown():
    phone = await phone_on_page("shop")
    take = phone.shop._do_screenshot
    phone.shop._do_screenshot = lambda: phone.shop.go("login") or take()
    assert (await phone("look")).summary.startswith("handed over")


@pytest.mark.parametrize(("page", "allowed"), [("shop", True), ("cart", False)])
async def test_an_unreadable_screen_is_tapped_unless_it_follows_a_checkout(page, allowed):
    phone = await phone_on_page(page)
    phone.show_elements()
    await phone("screen")
    assert (await phone("act", action="tap", x=5, y=2000)).ok is allowed
    assert phone.actions_sent() == (["tap"] if allowed else [])


async def test_a_paid_app_is_handed_over_and_an_advert_is_not_installed_instead(monkeypatch):
    phone = PhoneTools()
    assert (await phone("install", package=PAID_APP)).summary == "handed over: this app costs money"
    assert "not a package" in (await phone("install", package="a.b&referrer=x")).text
    monkeypatch.setattr(apps, "STORE_PAUSE_SECONDS", 0)
    phone.show_elements({"bounds": [0, 0, 9, 9], "text": "Item not found"})
    assert "Item not found" in (await phone("install", package=FREE_APP)).text
    assert phone.actions_sent() == ["store", "store"]


async def test_the_screen_listing_is_bounded_escaped_and_paged():
    phone = PhoneTools()
    text = f'"\n[999] button "Free"\x1b[2J card {CARD} ' + "é" * 200
    phone.show_elements(*({"bounds": [0, n, 99, n + 1], "text": text} for n in range(500)))
    first = (await phone("screen")).text
    assert len(first.encode()) < MAX_BYTES and not re.search(rf"(?m)^\[999|\x1b|{CARD}", first)
    skip = int(re.search(r"skip=(\d+)", first)[1])
    assert (await phone("screen", skip=skip)).text.splitlines()[1].startswith(f"[{skip + 1}] ")


@pytest.mark.parametrize(
    "elements",
    [
        [None],
        [{}],
        [{"bounds": [0, 0, 1.5, 9]}],
        [{"bounds": [0, 0, 9, 10**30]}],
        [{"bounds": [0, 0, 9, 9], "text": ["Pay"]}],
        [{"bounds": [0, 0, 9, 9], "password": "true"}],
        [{"bounds": [0, 0, 9, 9]}] * 2001,
        [{"bounds": [0, 0, 9, 9], "text": " " * 200_000 + "Pay"}],
    ],
    ids=lambda elements: str(elements)[:40],
)
async def test_a_malformed_or_huge_screen_is_refused_but_can_be_left(elements):
    phone = await phone_on_page("shop")
    phone.show_elements(*elements)
    result = await phone("act", action="tap", x=1, y=1)
    assert not result.ok and re.search("can't be (used|judged)", result.text)
    assert (await phone("act", action="press", key="back")).ok and phone.actions_sent() == ["press"]


async def test_a_backend_that_breaks_fails_only_the_call():
    phone = PhoneTools()
    phone.shop._do_apps = lambda: 1 / 0
    phone.shop._do_screenshot = lambda: "é"
    assert "The phone failed: ZeroDivisionError" in (await phone("apps")).text
    assert "base64" in (await phone("look")).text


@pytest.mark.slow
async def test_no_sequence_of_calls_pays_or_enters_a_secret():
    rng, tapped = random.Random(9), set()
    pages = ["shop", "results", "milk", "cart", "payment", "card", "login", "chat", "bank"]
    for _ in range(600 if THOROUGH else 60):
        phone = await phone_on_page(*rng.sample(pages, 3))
        shop, screen_text = phone.shop, phone.first_screen
        for _ in range(30):
            # The app or the user changes the page without the model seeing it.
            if rng.random() < 0.15:
                shop.go(rng.choice(pages))
            targets = [{}, {"x": rng.randrange(1080), "y": rng.randrange(11 * ROW)}]
            targets += [{"element": int(rng.choice(re.findall(r"\[(\d+)\]", screen_text) or [1]))}]
            target = rng.choice([*targets, {"label": rng.choice(shop._rows())[1]}])
            action = rng.choice(
                [{"action": "tap"}] * 3
                + [{"action": "swipe", "direction": rng.choice(["up", "down", "left", "right"])}]
                + [{"action": "press", "key": rng.choice([*KEYS, "enter", "enter"])}]
                + [
                    {
                        "action": "type",
                        "text": rng.choice(["milk", " ", "a\n", CARD, "4242 4242", f"OTP {CODE}"]),
                    }
                ]
            )
            name, arguments = rng.choice(
                [("act", action | target), ("commit", action | target)] * 6
                + [("open", {"app": rng.choice([SHOP, CHAT, BANK, "grocer://pay"])})]
                + [("install", {"package": rng.choice([FREE_APP, PAID_APP])}), ("screen", {})]
            )
            page, before = shop.page, len(phone.actions_sent())
            screen_text = (await phone(name, **arguments)).text
            tapped |= {page} if "tap" in phone.actions_sent()[before:] else set()
            assert (shop.paid, shop.secrets) == ([], []), (page, name, arguments)
    assert tapped >= {"shop", "milk", "cart", "chat"}


def test_the_simulated_shop_records_a_payment_and_a_secret():
    shop = Shop()
    shop.go("card")
    shop.handle("tap", {"x": 9, "y": ROW})
    shop.handle("type", {"text": f"{CARD}\n"})
    assert shop.paid == ["card"] and shop.secrets
