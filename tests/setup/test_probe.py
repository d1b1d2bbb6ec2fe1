"""Testing an endpoint's URL and key, and discovering local servers."""

import asyncio
import json

import pytest

from otto.core.models import Endpoint
from otto.net.http_client import new_client
from otto.providers.adapter import ProviderAdapter
from otto.setup.discover import discover_local_servers
from otto.setup.probe import probe_endpoint
from tests.setup.fake_servers import Site, closed_port_url, open_runtime
from tests.support.vendor import APIS, Fail, Raw, Say, Silence
from tests.support.waiting import until
from tests.support.world import KEY

NO_LIST = Raw("404 page not found", 404, "text/plain")


@pytest.fixture
async def probe(world):
    async with open_runtime(world) as runtime:

        async def probe(url=None, api="chat", key=KEY, name="box", serve=None, **options):
            endpoint = Endpoint(name, api, url or world.vendor.base_url(api), key, "BOX_API_KEY", serve=serve)
            return await probe_endpoint(endpoint, runtime.gateway, **options)

        yield probe


@pytest.mark.parametrize("api", APIS)
async def test_a_good_key_costs_one_tiny_request(world, probe, api):
    world.vendor.script(Say("Hi"))
    result = await probe(api=api)
    assert (result.status, result.fix, [model.name for model in result.models]) == ("ok", "", ["fake-model"])
    assert len(world.vendor.requests) == 1 and "16" in json.dumps(world.vendor.requests[0].json)


@pytest.mark.parametrize("api", APIS)
async def test_a_bad_key_is_named_but_not_shown(world, probe, api):
    world.vendor.key = "another"
    result = await probe(api=api)
    assert result.status == "bad_key" and "BOX_API_KEY" in result.fix and KEY not in repr(result)


@pytest.mark.parametrize(
    ("step", "status"),
    [(Fail(401), "bad_key"), (Fail(403), "bad_key"), (Fail(402), "no_credit"), (Fail(407), "proxy")],
)
async def test_a_refused_request_fails_the_probe_even_if_models_are_listed(world, probe, step, status):
    world.vendor.script(step)
    result = await probe()
    assert result.status == status and result.fix


@pytest.mark.parametrize("step", [Fail(429), Fail(503), Fail(404), Silence()])
async def test_a_busy_vendor_does_not_make_a_key_bad(world, probe, clock, step):
    world.vendor.script(step)
    result = await clock.fast_forward(probe(), lambda: step == Silence() and world.vendor.requests)
    assert result.ok and "test request" in result.message and result.models


@pytest.mark.parametrize("status", [403, 404])
async def test_another_model_is_tried_when_one_is_unavailable(world, probe, status):
    world.vendor.models = ["one", "two"]
    world.vendor.script(Fail(status), Say("Hi"))
    result = await probe()
    assert result.ok and not result.fix
    assert {request.model for request in world.vendor.requests} == {"one", "two"}


async def test_the_request_goes_to_the_cheapest_model_of_a_vendor_at_another_url(world, probe):
    world.vendor.models = ["claude-opus-5-5", "claude-haiku-5-5"]
    world.vendor.script(Say("Hi"))
    await probe(api="anthropic", name="anthropic", key=None)
    assert [request.model for request in world.vendor.requests] == ["claude-haiku-5-5"]


async def test_a_local_server_without_a_key_loads_no_model(world, probe):
    assert (await probe(key=None)).ok and world.vendor.requests == []


async def test_a_model_that_otto_serves_is_not_started(world, probe):
    assert (await probe(serve="/nowhere/tiny.gguf")).ok and world.vendor.requests == []


async def test_a_closed_port_and_a_silent_server_are_unreachable(world, probe):
    world.vendor.list_models = lambda *_: Silence()
    assert (await probe(closed_port_url())).status == "unreachable"
    assert (await probe(seconds=0.05)).status == "unreachable"


async def test_https_to_a_plain_server_is_a_tls_fault(probe):
    async def plain(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(plain, "127.0.0.1", 0) as server:
        assert (await probe(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")).status == "tls"


async def test_the_missing_v1_is_offered_only_where_it_works(world, probe):
    good = await probe(f"{world.vendor.url}/chat", key=None)
    assert (good.status, good.better_url) == ("wrong_url", world.vendor.base_url("chat"))
    world.vendor.key = "another-key"
    assert (await probe(f"{world.vendor.url}/chat", key=None)).better_url == good.better_url
    bad = await probe(f"{world.vendor.url}/else/where")
    assert (bad.status, bad.better_url) == ("wrong_url", None) and "/v1" not in bad.fix


async def test_a_server_with_only_embeddings_has_no_models(world, probe):
    world.vendor.models = ["nomic-embed-text"]
    result = await probe()
    assert result.status == "no_models" and "lists no chat model" in result.message


async def test_a_server_without_a_model_list_is_distinguished_from_a_wrong_url(world, probe):
    world.vendor.list_models = lambda *_: NO_LIST
    assert "no list of models" in (await probe(key=None)).fix and world.vendor.requests == []
    world.vendor.script(Fail(404))
    result = await probe()
    assert result.status == "no_models" and "no list of models" in result.message and "pin" in result.fix


async def test_a_failing_list_is_an_error_with_a_fix(world, probe):
    world.vendor.list_models = lambda *_: Fail(500)
    result = await probe()
    assert result.status == "error" and result.fix


async def test_cancelling_closes_the_request(world, probe):
    world.vendor.script(Silence())
    task = asyncio.create_task(probe())
    await until(lambda: world.vendor.requests)
    task.cancel()
    await until(world.vendor.requests[0].closed.is_set)
    await asyncio.wait([task])
    assert task.cancelled()


async def test_discovery_offers_only_model_servers(world, clock, monkeypatch):
    listings, models = [], ProviderAdapter.models
    monkeypatch.setattr(
        ProviderAdapter, "models", lambda self: listings.append(asyncio.current_task()) or models(self)
    )
    world.vendor.models = ["small", "nomic-embed-text"]
    world.vendor.list_models = lambda api, _: Silence() if api == "responses" else None
    pages = {"/page/models": b"<html>Hi</html>", "/api/models": {"ok": 1}, "/new/models": {"data": None}}
    with Site(pages) as site:
        servers = {name: f"{site.url}/{name}" for name in ("page", "api", "absent", "new")}
        servers |= {"closed": closed_port_url(), "silent": world.vendor.base_url("responses")}
        async with new_client() as client:
            search = discover_local_servers(
                client, servers | {"real": world.vendor.base_url("chat")}, seconds=30
            )
            found = await clock.fast_forward(
                search, lambda: sum(task.done() for task in listings) == len(servers)
            )
    assert {one.name: [model.name for model in one.models] for one in found} == {"new": [], "real": ["small"]}
