"""A phone that a WebSocket client operates, played by the simulated shop app."""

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
        client.on_callback = lambda event: shop.handle(event["name"], event["arguments"])
        session = await client.open(phone=True)

        async def outcomes(calls):
            before = len(client.events_of_type("tool_result"))
            world.vendor.script(*replies(calls))
            assert (await client.run_turn(session, "Get milk"))["status"] == "answered"
            results = client.events_of_type("tool_result")[before:]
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
        client.on_callback = lambda event: shop.handle(event["name"], event["arguments"])
        session = await client.open(phone=True)
        await client.call("run", session=session, prompt="Get milk")
        answered = set()

        def is_new_request_or_end(message):
            event = message.get("event", {})
            return event.get("type") in ("approval_request", "turn_end") and event.get("id") not in answered

        while request := (await client.wait_for_message(is_new_request_or_end))["event"].get("id"):
            answered.add(request)
            await client.call("answer", session=session, request=request, answer=True)
    assert answered
    assert (shop.page, shop.paid) == ("payment", [])


async def test_the_largest_screenshot_fits_in_a_message(world):
    image = base64.b64encode(os.urandom(MAX_IMAGE_CHARS // 4 * 3)).decode()
    async with serving(world) as served:
        client = await served.client()
        session = await client.open()
        call = served.manager.sessions[session].callbacks._call_client("phone", 600, "screenshot", {})
        client.on_callback = lambda event: image
        assert await call == image
