"""Naming, finding and downloading local models."""

import errno
import shutil
from types import SimpleNamespace

import pytest

from otto.config.home import Home
from otto.core.errors import ProviderError
from otto.net.http_client import new_client
from otto.setup.download import ModelProgress, download_model
from otto.setup.llama_cpp import SUGGESTED_MODEL, model_name, parse_hub_id
from otto.storage.lock import ExclusiveLock
from tests.setup.fake_servers import GGUF, FakeHub, FakeStorage, closed_port_url

ID = "acme/tiny-GGUF"


@pytest.fixture
def hub():
    with FakeStorage({"README.md": b"Hi", "tiny-Q4_K_M.gguf": GGUF}) as storage, FakeHub(storage) as hub:
        yield hub


@pytest.fixture
async def download(hub, tmp_path):
    async with new_client() as client:

        async def download(source=ID, **env):
            home = Home(tmp_path, tmp_path / ".env")
            return await download_model(
                home, str(source), {"HF_ENDPOINT": hub.url} | env, client, download.progress_reports.append
            )

        download.progress_reports = []
        yield download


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


async def test_a_finished_download_needs_no_network(hub, download):
    file = await download()
    assert file.read_bytes() == GGUF
    assert download.progress_reports == [
        ModelProgress("downloading", 0, len(GGUF)),
        ModelProgress("downloading", len(GGUF), len(GGUF)),
    ]
    hub.seen.clear()
    assert await download(f"{ID}:q4_k_m") == file and hub.seen == []


@pytest.mark.parametrize("ranges", [True, False])
async def test_an_interrupted_download_resumes(hub, download, ranges):
    hub.storage.cut_after = 1000
    hub.storage.supports_ranges = ranges
    with pytest.raises(ProviderError, match="continues from where it stopped"):
        await download()
    assert (await download()).read_bytes() == GGUF
    assert hub.storage.seen[-1][1]["range"] == "bytes=1000-" and download.progress_reports[1].done == 1000


async def test_a_file_replaced_upstream_starts_again(hub, download):
    hub.storage.cut_after = 1000
    with pytest.raises(ProviderError):
        await download()
    hub.pages["tiny-Q4_K_M.gguf"] = newer = b"GGUF" + GGUF
    file = await download()
    assert file.read_bytes() == newer and not list(file.parent.glob("*.part"))


async def test_all_shards_are_downloaded_and_a_deleted_one_is_downloaded_again(hub, download):
    parts = {f"Q6_K/tiny-Q6_K-0000{number}-of-00002.gguf": GGUF * number for number in (1, 2)}
    hub.pages.update({"mmproj-Q6_K.gguf": GGUF, "t-Q6_K_L.gguf": GGUF, "../Q6_K.gguf": GGUF} | parts)
    first = await download(f"{ID}:q6_k")
    assert [path for path, _ in hub.storage.seen] == [f"/{path}" for path in parts]
    assert first.name == "tiny-Q6_K-00001-of-00002.gguf" and download.progress_reports[-1].done == 3 * len(
        GGUF
    )
    first.with_name("tiny-Q6_K-00002-of-00002.gguf").unlink()
    assert await download(f"{ID}:q6_k") == first and len(hub.storage.seen) == 3


async def test_the_token_unlocks_a_gated_model_and_is_not_sent_to_the_storage_host(hub, download):
    hub.token = "hf_0123456789"
    with pytest.raises(ProviderError, match=r"gated.*HF_TOKEN"):
        await download()
    assert (await download(HF_TOKEN=hub.token)).is_file()
    assert "authorization" not in hub.storage.seen[0][1]


async def test_a_damaged_download_is_not_kept(hub, download):
    hub.storage.damaged = True
    with pytest.raises(ProviderError, match="damaged"):
        await download()
    hub.storage.damaged = False
    assert (await download()).read_bytes() == GGUF


async def test_bad_ids_name_their_cause(hub, download):
    with pytest.raises(ProviderError, match="no model acme/other"):
        await download("acme/other")
    with pytest.raises(ProviderError, match="one of: Q4_K_M"):
        await download(f"{ID}:Q9")
    with pytest.raises(ProviderError, match="Check the network"):
        await download(HF_ENDPOINT=closed_port_url())
    with pytest.raises(ProviderError, match="HF_ENDPOINT"):
        await download(HF_ENDPOINT="nonsense")
    del hub.pages["tiny-Q4_K_M.gguf"]
    with pytest.raises(ProviderError, match="no GGUF model file"):
        await download()


async def test_bad_files_name_their_cause(download, tmp_path):
    (tmp_path / "text.gguf").write_text("hello")
    (tmp_path / "a-00001-of-00002.gguf").write_bytes(GGUF)
    with pytest.raises(ProviderError, match="not a GGUF file"):
        await download(tmp_path / "text.gguf")
    with pytest.raises(ProviderError, match=r"no file at .*a-00002-of-00002"):
        await download(tmp_path / "a-00001-of-00002.gguf")


async def test_too_little_space_is_found_before_downloading(hub, download, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(ProviderError, match="10 bytes free"):
        await download()
    assert hub.storage.seen == []


async def test_a_disk_that_fills_up_is_named(download, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full)
    with pytest.raises(ProviderError, match=r"disk is full.*Free some space"):
        await download()


async def test_a_download_is_refused_while_another_otto_holds_the_lock(download, tmp_path):
    (folder := tmp_path / "models/acme/tiny-gguf/q4_k_m").mkdir(parents=True)
    lock = ExclusiveLock(folder / "lock", wait_seconds=0)
    with pytest.raises(ProviderError, match="Another Otto"):
        await download()
    lock.release()
