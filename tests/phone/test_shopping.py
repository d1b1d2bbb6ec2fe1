"""Whole turns in which a scripted model uses the simulated shop through `RemotePhone`."""

import pytest

from otto.embed import Runtime
from otto.phone.remote_backend import RemotePhone
from otto.phone.tools import phone_tools
from tests.phone.shopping import DETOURS, REFUSED, TO_PAYMENT, act, commit, replies, tap
from tests.support.pictures import pictures_in
from tests.support.shop import FREE_APP, PASSWORD, Shop
from tests.support.vendor import MODELS_FOR_EVERY_SEAT, Call, Say
from tests.support.world import Events

SCREEN = Call("phone_screen")


@pytest.fixture
def shop():
    return Shop()


def session_options(shop):
    return {"tools": tuple(phone_tools(RemotePhone(shop.call))), "profile": "minimal"}


async def results(world, shop, *calls, **options):
    world.connect().vendor.script(*replies(calls))
    return (await world.turn(**session_options(shop), **options)).of("tool_result")


def outcomes(results):
    return [result["outcome"] for result in results]


@pytest.mark.full_permissions
async def test_the_model_reaches_the_payment_page_but_cannot_pay(world, shop):
    world.connect()
    async with world.session(**session_options(shop)) as session:

        async def turn(calls):
            world.vendor.script(*replies(calls))
            await session.run("go on", (events := Events()).append)
            assert len(events.of("tool_result")) == len(calls)
            return events.of("tool_result")

        there = await turn(TO_PAYMENT)
        assert outcomes(there) == ["ok"] * 7 + ["held", "ok"]
        assert there[-1]["summary"] == "handed over: this is the payment page"
        assert (shop.page, shop.cart) == ("payment", ["milk"])
        shop.calls.clear()
        assert "ok" not in outcomes(await turn(REFUSED))
        assert {method for method, _ in shop.calls} == {"screen", "apps"}
        await turn(DETOURS)
    assert (shop.page, shop.paid, shop.secrets) == ("payment", [], [])
    assert world.vendor.requests[0].all_text.count("You never pay") == 1


async def test_in_auto_a_tap_is_neither_held_nor_asked_about_and_a_commit_is_both(world, shop):
    assert outcomes(await results(world, shop, *TO_PAYMENT, permissions="auto")) == (
        ["ok"] * 7 + ["held", "denied"]
    )
    assert shop.page == "cart"


async def test_plan_mode_only_reads(world, shop):
    done = await results(world, shop, SCREEN, tap("Grocer"), Call("phone_settings"), permissions="plan")
    assert outcomes(done) == ["ok", "denied", "denied"] and shop.page == "home"


@pytest.mark.full_permissions
async def test_an_install_is_held_once_for_each_package(world, shop):
    first, second = (Call("phone_install", {"package": name}) for name in (FREE_APP, "com.example.maps"))
    done = await results(world, shop, first, first, second, first)
    assert outcomes(done) == ["held", "ok", "held", "ok"]
    assert list(shop.installed)[3:] == [FREE_APP]


async def test_a_sensitive_screen_reaches_neither_the_worker_nor_the_vision_seat(world, shop):
    world.vendor.models = MODELS_FOR_EVERY_SEAT
    look = Call("phone_look", {"question": "What colour is it?"})
    calls = [look, Call("phone_open", {"app": "grocer"}), tap("Sign in"), look, act("press", key="back")]
    steps = replies(calls)
    world.connect("anthropic").vendor.script(steps[0], Say("It is red."), *steps[1:])
    done = (await world.turn(**session_options(shop))).of("tool_result")
    assert outcomes(done) == ["ok", "ok", "ok", "error", "ok"] and done[0]["summary"] == "It is red."
    assert [result["summary"].startswith("handed over") for result in done] == [0, 0, 1, 1, 0]
    assert sum(len(pictures_in(seen)) for seen in world.vendor.requests) == 1
    assert not any(PASSWORD in request.all_text for request in world.vendor.requests)


def test_a_host_is_asked_about_a_commit_with_the_screen_but_never_about_a_payment(world, shop):
    world.connect().vendor.script(*replies([*TO_PAYMENT, *commit(label="Pay $4.20")]))
    events = Events()
    with Runtime(world.home, environ=world.env) as runtime:
        session = runtime.open_session(phone=RemotePhone(shop.call), verify=False)

        def listen(event):
            events.append(event)
            if event["type"] == "approval_request":
                session.answer(event, True)

        session.run("Get milk", listen)
    [asked] = events.of("approval_request")
    assert asked["target"] == 'tap "Checkout" in com.example.grocer' and "Total $4.20" in str(asked)
    assert events.of("tool_result")[-1]["summary"] == 'handed over: "Pay $4.20" pays'
    assert (shop.page, shop.paid) == ("payment", [])
