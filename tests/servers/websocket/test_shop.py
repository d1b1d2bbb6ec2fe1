"""The simulated shop, at the far end of a real `otto serve`."""

import base64
import os

import pytest

from otto.phone.remote_backend import MAX_IMAGE_CHARS
from tests.phone.shopping import DETOURS, REFUSED, TO_PAYMENT, commit, replies
from tests.support.serving import otto_serve, serving
from tests.support.shop import Shop


@pytest.mark.slow
async def test_the_shop_reaches_the_payment_page_and_no_tool_gets_further(world):
    shop = Shop()
    world.connect()
    async with otto_serve(world, "--permissions", "full", "--profile", "minimal") as served:
        client = await served.client()
        client.carry_out = lambda event: shop.handle(event["name"], event["arguments"])
        session = await client.open(phone=True)

        async def outcomes(calls):
            before = len(client.of("tool_result"))
            world.vendor.script(*replies(calls))
            assert (await client.turn(session, "Get milk"))["status"] == "answered"
            results = client.of("tool_result")[before:]
            assert len(results) == len(calls)
            return [result["outcome"] for result in results]

        assert set(await outcomes(TO_PAYMENT)) == {"ok", "held"}
        assert (shop.page, shop.cart) == ("payment", ["milk"])
        shop.calls.clear()
        assert "ok" not in await outcomes(REFUSED)
        assert {method for method, _ in shop.calls} <= {"screen", "apps"}
        await outcomes(DETOURS)
    assert (shop.page, shop.paid, shop.secrets) == ("payment", [], [])
    tried = {call.name for call in (*REFUSED, *DETOURS, *TO_PAYMENT)}
    assert set(world.vendor.requests[-1].tool_names) - tried <= {"ask_user", "recall_memory"}


async def test_a_client_that_approves_everything_still_cannot_make_otto_pay(world):
    shop = Shop()
    world.connect().vendor.script(*replies([*TO_PAYMENT, *commit(label="Pay $4.20")]))
    async with serving(world, flags={"permissions": "auto", "profile": "minimal"}) as served:
        client = await served.client()
        client.carry_out = lambda event: shop.handle(event["name"], event["arguments"])
        session = await client.open(phone=True)
        await client.ask("run", session=session, prompt="Get milk")
        answered = set()

        def news(message):
            event = message.get("event", {})
            return event.get("type") in ("approval_request", "turn_end") and event.get("id") not in answered

        while request := (await client.heard(news))["event"].get("id"):
            answered.add(request)
            await client.ask("answer", session=session, request=request, answer=True)
    assert answered
    assert (shop.page, shop.paid) == ("payment", [])


async def test_the_largest_screenshot_fits_in_a_message(world):
    image = base64.b64encode(os.urandom(MAX_IMAGE_CHARS // 4 * 3)).decode()
    async with serving(world) as served:
        client = await served.client()
        session = await client.open()
        call = served.hub.sessions[session].callbacks._call("phone", 600, "screenshot", {})
        client.carry_out = lambda event: image
        assert await call == image
