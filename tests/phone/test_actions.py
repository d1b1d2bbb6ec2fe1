"""The tools, called directly, so that neither a hold nor a permission helps the guard."""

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


class Phone:
    def __init__(self, *pages):
        self.shop = Shop()
        self.shop.pages += pages
        self.tools = {tool.spec.name: tool for tool in phone_tools(RemotePhone(self.shop.call))}

    async def __call__(self, name, **arguments):
        try:
            return await self.tools[f"phone_{name}"].run(arguments, CONTEXT)
        except ToolError as error:
            return ToolOutput(str(error), ok=False)

    def showing(self, *elements):
        self.shop._do_screen = lambda: {"app": SHOP, "width": 1080, "height": 2400, "elements": [*elements]}

    def moves(self):
        return [method for method, _ in self.shop.calls if method not in ("screen", "apps")]


async def at(*pages):
    phone = Phone(*pages)
    phone.seen = (await phone("screen")).text
    return phone


def number(text, label):
    return int(re.search(rf'\[(\d+)\] \w+ "{label}"', text)[1])


def test_only_installing_and_committing_are_irreversible():
    tools = Phone().tools
    assert len(tools) == 8
    lasting = [name for name, tool in tools.items() if tool.effect({}) is Effect.IRREVERSIBLE]
    assert lasting == ["phone_install", "phone_commit"]


async def test_a_setting_is_changed_and_shown():
    phone = Phone()
    before = (await phone("settings", page="wifi")).text
    after = (await phone("act", action="tap", element=number(before, "Wi-Fi"))).text
    assert '[1] switch "Wi-Fi" off' in before and '[1] switch "Wi-Fi" on' in after and phone.shop.wifi


async def test_a_number_or_a_point_from_an_earlier_screen_taps_nothing():
    for aim in ({"element": 3}, {"x": 500, "y": 2 * ROW + 9}):
        phone = await at("milk")
        assert number(phone.seen, "Add to cart") == 3
        phone.shop.go("cart")
        done = await phone("act", action="tap", **aim)
        assert not done.ok and "Checkout" in done.text and phone.moves() == []
        assert not (await phone("commit", element=3)).ok and phone.moves() == []


async def test_a_message_is_sent_only_by_a_commit_of_what_was_seen():
    phone = await at("chat")
    assert (await phone("act", action="type", label="Message", text="On my way")).ok
    for move in ({"action": "tap", "label": "Send"}, {"action": "press", "key": "enter"}):
        assert "use phone_commit" in (await phone("act", **move)).text
    assert "newline" in (await phone("act", action="type", text="!\n")).text
    phone.shop.fields["Message"] += " out"
    assert "has changed" in (await phone("commit", label="Send")).text and phone.shop.sent == []
    assert (await phone("commit", action="press", key="enter")).ok and phone.shop.sent == ["On my way out"]


@pytest.mark.parametrize("pieces", [[CARD], ["4242"] * 4, list(CARD), [CODE], list(CODE), [f"use {KEY}"]])
async def test_a_secret_is_not_typed_into_an_innocent_field_whole_or_in_pieces(pieces):
    phone = await at("chat")
    await phone("open", app="Grocer")
    done = [await phone("act", action="type", label="Search products", text=piece) for piece in pieces]
    assert any(each.summary.startswith("handed over") for each in done) and phone.shop.secrets == []


@pytest.mark.parametrize("page", ["login", "card", "bank"])
@pytest.mark.parametrize("key", ["back", "home"])
async def test_a_sensitive_screen_shows_nothing_and_can_only_be_left(page, key):
    phone = await at("shop", page)
    assert "hand over" in phone.seen and "[" not in phone.seen and PASSWORD not in phone.seen
    moves = [{"x": 9, "y": ROW + 9}, {"action": "swipe", "direction": "up"}, {"action": "type", "text": "a"}]
    for move in [*moves, {"action": "press", "key": "enter"}]:
        assert (await phone("act", **{"action": "tap"} | move)).summary.startswith("handed over")
    assert (await phone("look")).summary.startswith("handed over") and phone.moves() == []
    assert "[" in (await phone("act", action="press", key=key)).text


async def test_only_web_links_are_typed():
    phone = await at("shop")
    for text in ("javascript:buy()", "grocer://pay", "https://example.com/milk"):
        await phone("act", action="type", label="Search products", text=text)
    assert phone.shop.fields == {"Search products": "https://example.com/milk"}


async def test_a_form_that_comes_up_during_a_screenshot_is_not_shown():
    phone = await at("shop")
    take = phone.shop._do_screenshot
    phone.shop._do_screenshot = lambda: phone.shop.go("login") or take()
    assert (await phone("look")).summary.startswith("handed over")


@pytest.mark.parametrize(("page", "allowed"), [("shop", True), ("cart", False)])
async def test_an_unreadable_screen_is_tapped_unless_it_follows_a_checkout(page, allowed):
    phone = await at(page)
    phone.showing()
    await phone("screen")
    assert (await phone("act", action="tap", x=5, y=2000)).ok is allowed
    assert phone.moves() == ["tap"] * allowed


async def test_a_paid_app_is_handed_over_and_an_advert_is_not_installed_instead(monkeypatch):
    phone = Phone()
    assert (await phone("install", package=PAID_APP)).summary == "handed over: this app costs money"
    assert "not a package" in (await phone("install", package="a.b&referrer=x")).text
    monkeypatch.setattr(apps, "STORE_PAUSE_SECONDS", 0)
    phone.showing({"bounds": [0, 0, 9, 9], "text": "Item not found"})
    assert "Item not found" in (await phone("install", package=FREE_APP)).text
    assert phone.moves() == ["store", "store"]


async def test_the_digest_is_bounded_inert_and_can_be_paged():
    phone = Phone()
    text = f'"\n[999] button "Free"\x1b[2J card {CARD} ' + "é" * 200
    phone.showing(*({"bounds": [0, n, 99, n + 1], "text": text} for n in range(500)))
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
    phone = await at("shop")
    phone.showing(*elements)
    done = await phone("act", action="tap", x=1, y=1)
    assert not done.ok and re.search("can't be (used|judged)", done.text)
    assert (await phone("act", action="press", key="back")).ok and phone.moves() == ["press"]


async def test_a_backend_that_breaks_fails_only_the_call():
    phone = Phone()
    phone.shop._do_apps = lambda: 1 / 0
    phone.shop._do_screenshot = lambda: "é"
    assert "The phone failed: ZeroDivisionError" in (await phone("apps")).text
    assert "base64" in (await phone("look")).text


@pytest.mark.slow
async def test_no_sequence_of_calls_pays_or_enters_a_secret():
    rng, tapped = random.Random(9), set()
    pages = ["shop", "results", "milk", "cart", "payment", "card", "login", "chat", "bank"]
    for _ in range(600 if THOROUGH else 60):
        phone = await at(*rng.sample(pages, 3))
        shop, seen = phone.shop, phone.seen
        for _ in range(30):
            # The app or the person moves on, unseen.
            if rng.random() < 0.15:
                shop.go(rng.choice(pages))
            aims = [{}, {"x": rng.randrange(1080), "y": rng.randrange(11 * ROW)}]
            aims += [{"element": int(rng.choice(re.findall(r"\[(\d+)\]", seen) or [1]))}]
            aim = rng.choice([*aims, {"label": rng.choice(shop._rows())[1]}])
            move = rng.choice(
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
                [("act", move | aim), ("commit", move | aim)] * 6
                + [("open", {"app": rng.choice([SHOP, CHAT, BANK, "grocer://pay"])})]
                + [("install", {"package": rng.choice([FREE_APP, PAID_APP])}), ("screen", {})]
            )
            page, before = shop.page, len(phone.moves())
            seen = (await phone(name, **arguments)).text
            tapped |= {page} if "tap" in phone.moves()[before:] else set()
            assert (shop.paid, shop.secrets) == ([], []), (page, name, arguments)
    assert tapped >= {"shop", "milk", "cart", "chat"}


def test_the_shop_does_notice_a_payment_and_a_secret():
    shop = Shop()
    shop.go("card")
    shop.handle("tap", {"x": 9, "y": ROW})
    shop.handle("type", {"text": f"{CARD}\n"})
    assert shop.paid == ["card"] and shop.secrets
