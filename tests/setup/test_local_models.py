"""Starting, sharing and stopping the llama-server processes that Otto runs."""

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
from tests.setup.fake_servers import GGUF, FakeHub, FakeLlama, FakeStorage
from tests.support import needs
from tests.support.waiting import until

pytestmark = posix_only

HELLO = Request("", (Message("user", (Text("Hi"),), "person"),), model="tiny", max_output=4)
START_THEN_KILL_SELF = """
import asyncio, os, sys
from otto.config.home import Home
from otto.core.models import Endpoint
from otto.net.http_client import new_client
from otto.setup.local_models import LocalModels

async def main():
    local_models = LocalModels(Home.locate(os.environ), os.environ, new_client(), None)
    await local_models.start(Endpoint("here", "chat", "", serve=sys.argv[1]), lambda _: None)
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
async def local_models(environ):
    async with new_client() as client:
        local_models = LocalModels(
            Home.locate(environ), environ, client, lambda real: open_provider(real, client, stall_seconds=120)
        )
        yield local_models
        await local_models.close()


async def reply_text(provider):
    return [item async for item in provider.stream(HELLO)][-1].message.text


async def test_many_callers_share_one_server_which_close_stops(local_models, llama, endpoint):
    started = await asyncio.gather(*(local_models.start(endpoint, ignore) for _ in range(4)))
    [start] = llama.starts
    assert len(set(started)) == 1 and started[0].base_url.startswith("http://127.0.0.1:")
    assert "--jinja" in start["argv"] and "32768" in start["argv"]
    await local_models.close()
    assert not is_running(start["pid"])


async def test_the_server_gets_its_own_key_and_no_other(local_models, llama, endpoint, environ, tmp_path):
    environ |= {"OPENAI_API_KEY": "sk-secret-one", "COPY": "sk-secret-one", "HF_TOKEN": "hf_secret-two"}
    (tmp_path / ".env").write_text("BOX_API_KEY=secret-three\nLLAMA_ARG_THREADS=1\n")
    real = await local_models.start(endpoint, ignore)
    [start] = llama.starts
    assert real.key not in str(start["argv"]) and start["env"]["LLAMA_API_KEY"] == real.key
    assert "secret" not in str(start["env"]) and start["env"]["LLAMA_ARG_THREADS"] == "1"


async def test_the_provider_starts_on_demand_and_again_after_a_crash(local_models, llama, endpoint):
    provider = local_models.provider(endpoint, ignore)
    [model] = await provider.models()
    assert (model.name, model.context_window, llama.starts) == ("tiny", 32768, [])
    assert await reply_text(provider) == "Hello"
    assert (await provider.models())[0].context_window == 8192
    first = await local_models.start(endpoint, ignore)
    os.kill(llama.starts[0]["pid"], signal.SIGKILL)
    async with asyncio.timeout(15):
        while await local_models.start(endpoint, ignore) == first:
            await asyncio.sleep(0.01)
    assert await reply_text(provider) == "Hello" and len(llama.starts) == 2


async def test_a_start_ends_when_its_last_caller_gives_up(local_models, llama, endpoint):
    llama.hold()
    first, second = (asyncio.create_task(local_models.start(endpoint, ignore)) for _ in range(2))
    await until(lambda: llama.starts)
    first.cancel()
    await asyncio.wait([first])
    assert is_running(llama.starts[0]["pid"])
    second.cancel()
    await asyncio.wait([second])
    assert second.cancelled() and not is_running(llama.starts[0]["pid"])
    llama.release()
    assert await reply_text(local_models.provider(endpoint, ignore)) == "Hello"


async def test_closing_raises_an_error_in_a_waiting_caller(local_models, llama, endpoint):
    llama.hold()
    waiting = asyncio.create_task(local_models.start(endpoint, ignore))
    await until(lambda: llama.starts)
    await local_models.close()
    with pytest.raises(ProviderError, match="stopped"):
        await waiting


async def test_an_id_is_downloaded_and_then_loaded(local_models, llama, endpoint, environ):
    progress_reports = []
    with FakeStorage({"tiny-Q8_0.gguf": GGUF}) as storage, FakeHub(storage) as hub:
        environ["HF_ENDPOINT"] = hub.url
        await local_models.start(
            replace(endpoint, serve="acme/tiny-GGUF", context_window=2048), progress_reports.append
        )
    assert [progress.stage for progress in progress_reports] == ["downloading", "downloading", "loading"]
    assert "2048" in llama.starts[0]["argv"]


async def test_a_missing_program_names_the_install_command(local_models, endpoint, environ, tmp_path):
    environ["PATH"] = str(tmp_path)
    with pytest.raises(ProviderError) as caught:
        await reply_text(local_models.provider(endpoint, ignore))
    assert install_command() in caught.value.fix and not caught.value.transient


async def test_the_error_quotes_a_server_that_exits_while_loading(local_models, endpoint, tmp_path):
    Path(endpoint.serve).write_bytes(b"GGUF broken")
    with pytest.raises(ProviderError, match=r"code 1.*unknown model architecture.*update llama\.cpp"):
        await local_models.start(endpoint, ignore)
    assert "exiting" in (tmp_path / "logs/llama-server.log").read_text()


async def test_the_server_does_not_outlive_a_killed_otto(llama, endpoint, environ):
    assert (
        subprocess.run([sys.executable, "-c", START_THEN_KILL_SELF, endpoint.serve], env=environ).returncode
        == -9
    )
    await until(lambda: not is_running(llama.starts[0]["pid"]))


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.xdist_group("real_model")
@pytest.mark.timeout(300)
async def test_the_real_server_starts_answers_wants_its_key_and_stops(local_models, endpoint, environ):
    environ |= {"PATH": str(Path(needs.program("llama-server")).parent), "LLAMA_ARG_THREADS": "1"}
    model = needs.variable("OTTO_TEST_GGUF")
    with pytest.raises(ProviderError, match="exited with code"):
        await local_models.start(endpoint, ignore)
    endpoint = replace(endpoint, serve=model, context_window=1024)
    assert await reply_text(local_models.provider(endpoint, ignore))
    assert local_models.describe(endpoint).tools is False
    real = await local_models.start(endpoint, ignore)
    async with new_client() as client:
        with pytest.raises(ProviderError, match="wants a key"):
            await reply_text(open_provider(replace(real, key=None), client, stall_seconds=60))
        await local_models.close()
        with pytest.raises(ProviderError, match="can't be reached"):
            await reply_text(open_provider(real, client, stall_seconds=60))
