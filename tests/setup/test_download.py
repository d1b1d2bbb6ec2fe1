import errno
import shutil
from types import SimpleNamespace

import pytest

from otto.config.home import Home
from otto.core.errors import ProviderError
from otto.net.http_client import new_client
from otto.sessions.lock import SessionLock
from otto.setup.download import ModelProgress, download_model
from otto.setup.llama_cpp import SUGGESTED_MODEL, model_name, parse_hub_id
from tests.setup.fake_servers import GGUF, Hub, Storage, closed_url

ID = "acme/tiny-GGUF"


@pytest.fixture
def hub():
    with Storage({"README.md": b"Hi", "tiny-Q4_K_M.gguf": GGUF}) as storage, Hub(storage) as hub:
        yield hub


@pytest.fixture
async def get(hub, tmp_path):
    async with new_client() as client:

        async def get(source=ID, **env):
            home = Home(tmp_path, tmp_path / ".env")
            return await download_model(
                home, str(source), {"HF_ENDPOINT": hub.url} | env, client, get.last_request_text.append
            )

        get.told = []
        yield get


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (SUGGESTED_MODEL.source, "Qwen3.5-9B-Q4_K_M"),
        (ID, "tiny"),
        ("models/big-00001-of-00003.gguf", "big"),
        ("C:\\models\\a, b.GGUF", "a-b"),
    ],
)
def test_a_source_gives_a_short_name(source, name):
    assert model_name(source) == name


@pytest.mark.parametrize("source", ["models/a.gguf", "./a/b", "../b", "/a/b", "~/b", "a/..", "a/b:.."])
def test_a_path_is_not_taken_for_an_id(source):
    assert parse_hub_id(source) is None


async def test_a_finished_download_needs_no_network(hub, get):
    file = await get()
    assert file.read_bytes() == GGUF
    assert get.told == [
        ModelProgress("downloading", 0, len(GGUF)),
        ModelProgress("downloading", len(GGUF), len(GGUF)),
    ]
    hub.seen.clear()
    assert await get(f"{ID}:q4_k_m") == file and hub.seen == []


@pytest.mark.parametrize("ranges", [True, False])
async def test_a_cut_download_resumes(hub, get, ranges):
    hub.storage.cut, hub.storage.ranges = 1000, ranges
    with pytest.raises(ProviderError, match="goes on from where it stopped"):
        await get()
    assert (await get()).read_bytes() == GGUF
    assert hub.storage.seen[-1][1]["range"] == "bytes=1000-" and get.told[1].done == 1000


async def test_a_file_replaced_upstream_starts_again(hub, get):
    hub.storage.cut = 1000
    with pytest.raises(ProviderError):
        await get()
    hub.pages["tiny-Q4_K_M.gguf"] = newer = b"GGUF" + GGUF
    file = await get()
    assert file.read_bytes() == newer and not list(file.parent.glob("*.part"))


async def test_every_part_of_a_split_model_is_fetched_and_a_lost_one_again(hub, get):
    parts = {f"Q6_K/tiny-Q6_K-0000{at}-of-00002.gguf": GGUF * at for at in (1, 2)}
    hub.pages.update({"mmproj-Q6_K.gguf": GGUF, "t-Q6_K_L.gguf": GGUF, "../Q6_K.gguf": GGUF} | parts)
    first = await get(f"{ID}:q6_k")
    assert [path for path, _ in hub.storage.seen] == [f"/{path}" for path in parts]
    assert first.name == "tiny-Q6_K-00001-of-00002.gguf" and get.told[-1].done == 3 * len(GGUF)
    first.with_name("tiny-Q6_K-00002-of-00002.gguf").unlink()
    assert await get(f"{ID}:q6_k") == first and len(hub.storage.seen) == 3


async def test_the_token_opens_a_gated_model_and_stays_with_the_hub(hub, get):
    hub.token = "hf_0123456789"
    with pytest.raises(ProviderError, match=r"gated.*HF_TOKEN"):
        await get()
    assert (await get(HF_TOKEN=hub.token)).is_file()
    assert "authorization" not in hub.storage.seen[0][1]


async def test_a_damaged_download_is_not_kept(hub, get):
    hub.storage.damaged = True
    with pytest.raises(ProviderError, match="damaged"):
        await get()
    hub.storage.damaged = False
    assert (await get()).read_bytes() == GGUF


async def test_bad_ids_name_their_cause(hub, get):
    with pytest.raises(ProviderError, match="no model acme/other"):
        await get("acme/other")
    with pytest.raises(ProviderError, match="one of: Q4_K_M"):
        await get(f"{ID}:Q9")
    with pytest.raises(ProviderError, match="Check the network"):
        await get(HF_ENDPOINT=closed_url())
    with pytest.raises(ProviderError, match="HF_ENDPOINT"):
        await get(HF_ENDPOINT="nonsense")
    del hub.pages["tiny-Q4_K_M.gguf"]
    with pytest.raises(ProviderError, match="no GGUF model file"):
        await get()


async def test_bad_files_name_their_cause(get, tmp_path):
    (tmp_path / "text.gguf").write_text("hello")
    (tmp_path / "a-00001-of-00002.gguf").write_bytes(GGUF)
    with pytest.raises(ProviderError, match="not a GGUF file"):
        await get(tmp_path / "text.gguf")
    with pytest.raises(ProviderError, match=r"no file at .*a-00002-of-00002"):
        await get(tmp_path / "a-00001-of-00002.gguf")


async def test_too_little_space_is_found_before_downloading(hub, get, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(ProviderError, match="10 bytes free"):
        await get()
    assert hub.storage.seen == []


async def test_a_disk_that_fills_up_is_named(get, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full)
    with pytest.raises(ProviderError, match=r"disk is full.*Free some space"):
        await get()


async def test_two_ottos_do_not_write_one_file(get, tmp_path):
    (folder := tmp_path / "models/acme/tiny-gguf/q4_k_m").mkdir(parents=True)
    lock = SessionLock(folder, "lock")
    with pytest.raises(ProviderError, match="Another Otto"):
        await get()
    lock.release()
