import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from otto.config.home import Home
from otto.core.errors import ProviderError
from otto.core.messages import Message, Text
from otto.core.models import Endpoint, Request
from otto.net.http_client import new_client
from otto.providers import open_provider
from otto.setup.llama_cpp import install_command
from otto.setup.local_models import LocalModels
from tests.execution.processes import is_running, posix_only
from tests.setup.fake_servers import GGUF, FakeLlama, Hub, Storage
from tests.support import needs
from tests.support.waiting import until

pytestmark = posix_only

HELLO = Request("", (Message("user", (Text("Hi"),), "person"),), model="tiny", max_output=4)
HOST = """
import asyncio, os, sys
from otto.config.home import Home
from otto.core.models import Endpoint
from otto.net.http_client import new_client
from otto.setup.local_models import LocalModels

async def main():
    local = LocalModels(Home.locate(os.environ), os.environ, new_client(), None)
    await local.start(Endpoint("here", "chat", "", serve=sys.argv[1]), lambda _: None)
    os.kill(os.getpid(), 9)

asyncio.run(main())
"""


def ignore(_):
    pass


@pytest.fixture
def llama(tmp_path):
    return FakeLlama(tmp_path)


@pytest.fixture
def environ(tmp_path, llama):
    return {"PATH": str(llama.folder), "OTTO_HOME": str(tmp_path)}


@pytest.fixture
def endpoint(tmp_path):
    (tmp_path / "tiny.gguf").write_bytes(GGUF)
    return Endpoint("here", "chat", "", serve=str(tmp_path / "tiny.gguf"))


@pytest.fixture
async def local(environ):
    async with new_client() as client:
        local = LocalModels(
            Home.locate(environ), environ, client, lambda real: open_provider(real, client, stall_seconds=120)
        )
        yield local
        await local.close()


async def say(provider):
    return [item async for item in provider.stream(HELLO)][-1].message.text


async def test_many_callers_share_one_server_which_close_stops(local, llama, endpoint):
    started = await asyncio.gather(*(local.start(endpoint, ignore) for _ in range(4)))
    [start] = llama.starts
    assert len(set(started)) == 1 and started[0].base_url.startswith("http://127.0.0.1:")
    assert "--jinja" in start["argv"] and "32768" in start["argv"]
    await local.close()
    assert not is_running(start["pid"])


async def test_the_server_gets_its_own_key_and_no_other(local, llama, endpoint, environ, tmp_path):
    environ |= {"OPENAI_API_KEY": "sk-secret-one", "COPY": "sk-secret-one", "HF_TOKEN": "hf_secret-two"}
    (tmp_path / ".env").write_text("BOX_API_KEY=secret-three\nLLAMA_ARG_THREADS=1\n")
    real = await local.start(endpoint, ignore)
    [start] = llama.starts
    assert real.key not in str(start["argv"]) and start["env"]["LLAMA_API_KEY"] == real.key
    assert "secret" not in str(start["env"]) and start["env"]["LLAMA_ARG_THREADS"] == "1"


async def test_the_provider_starts_on_demand_and_again_after_a_crash(local, llama, endpoint):
    provider = local.provider(endpoint, ignore)
    [model] = await provider.models()
    assert (model.name, model.context_window, llama.starts) == ("tiny", 32768, [])
    assert await say(provider) == "Hello"
    assert (await provider.models())[0].context_window == 8192
    first = await local.start(endpoint, ignore)
    os.kill(llama.starts[0]["pid"], signal.SIGKILL)
    async with asyncio.timeout(15):
        while await local.start(endpoint, ignore) == first:
            await asyncio.sleep(0.01)
    assert await say(provider) == "Hello" and len(llama.starts) == 2


async def test_a_start_ends_when_its_last_caller_gives_up(local, llama, endpoint):
    llama.hold()
    first, second = (asyncio.create_task(local.start(endpoint, ignore)) for _ in range(2))
    await until(lambda: llama.starts)
    first.cancel()
    await asyncio.wait([first])
    assert is_running(llama.starts[0]["pid"])
    second.cancel()
    await asyncio.wait([second])
    assert second.cancelled() and not is_running(llama.starts[0]["pid"])
    llama.release()
    assert await say(local.provider(endpoint, ignore)) == "Hello"


async def test_closing_tells_a_waiting_caller(local, llama, endpoint):
    llama.hold()
    waiting = asyncio.create_task(local.start(endpoint, ignore))
    await until(lambda: llama.starts)
    await local.close()
    with pytest.raises(ProviderError, match="stopped"):
        await waiting


async def test_an_id_is_downloaded_and_then_loaded(local, llama, endpoint, environ):
    told = []
    with Storage({"tiny-Q8_0.gguf": GGUF}) as storage, Hub(storage) as hub:
        environ["HF_ENDPOINT"] = hub.url
        await local.start(replace(endpoint, serve="acme/tiny-GGUF", context_window=2048), told.append)
    assert [progress.stage for progress in told] == ["downloading", "downloading", "loading"]
    assert "2048" in llama.starts[0]["argv"]


async def test_a_missing_program_names_the_install_command(local, endpoint, environ, tmp_path):
    environ["PATH"] = str(tmp_path)
    with pytest.raises(ProviderError) as caught:
        await say(local.provider(endpoint, ignore))
    assert install_command() in caught.value.fix and not caught.value.transient


async def test_a_server_that_exits_while_loading_is_quoted(local, endpoint, tmp_path):
    Path(endpoint.serve).write_bytes(b"GGUF broken")
    with pytest.raises(ProviderError, match=r"code 1.*unknown model architecture.*update llama\.cpp"):
        await local.start(endpoint, ignore)
    assert "exiting" in (tmp_path / "logs/llama-server.log").read_text()


async def test_the_server_does_not_outlive_a_killed_otto(llama, endpoint, environ):
    assert subprocess.run([sys.executable, "-c", HOST, endpoint.serve], env=environ).returncode == -9
    await until(lambda: not is_running(llama.starts[0]["pid"]))


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.xdist_group("real_model")
@pytest.mark.timeout(300)
async def test_the_real_server_starts_answers_wants_its_key_and_stops(local, endpoint, environ):
    environ |= {"PATH": str(Path(needs.program("llama-server")).parent), "LLAMA_ARG_THREADS": "1"}
    model = needs.variable("OTTO_TEST_GGUF")
    with pytest.raises(ProviderError, match="exited with code"):
        await local.start(endpoint, ignore)
    endpoint = replace(endpoint, serve=model, context_window=1024)
    assert await say(local.provider(endpoint, ignore))
    assert local.describe(endpoint).tools is False
    real = await local.start(endpoint, ignore)
    async with new_client() as client:
        with pytest.raises(ProviderError, match="wants a key"):
            await say(open_provider(replace(real, key=None), client, stall_seconds=60))
        await local.close()
        with pytest.raises(ProviderError, match="can't be reached"):
            await say(open_provider(real, client, stall_seconds=60))
