"""Getting a model's files: from a path, or from Hugging Face into Otto's home."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal

import httpx2

from otto.config.home import Home
from otto.core.errors import Fault, ProviderError, SessionBusy, StoreError
from otto.core.text import byte_size, one_line
from otto.sessions.lock import SessionLock
from otto.setup.huggingface import RESUME, HuggingFaceClient, RemoteFile
from otto.setup.llama_cpp import (
    SUGGESTED_MODEL,
    check_gguf_files,
    parse_hub_id,
    shard_names,
    unusable_model_error,
)
from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice

DEFAULT_QUANT = "Q4_K_M"
_PIECE_BYTES = 2**20
# These become file names here, on any system.
_PLAIN_GGUF = re.compile(r"(?:\w[\w .+-]*/)*\w[\w .+-]*\.gguf")
_NOT_A_MODEL = re.compile(r"mmproj|imatrix", re.IGNORECASE)


@dataclass(frozen=True)
class ModelProgress:
    """Bytes while downloading. Loading has no total."""

    stage: Literal["downloading", "loading"]
    done: int
    total: int | None


def find_model_on_disk(home: Home, source: str) -> Path | None:
    """The file to load, or None if it has yet to be downloaded. This blocks."""
    if not (hub := parse_hub_id(source)):
        return check_gguf_files(source)
    for file in sorted(_folder(home, *hub).glob("*.gguf")):
        if all(file.with_name(name).is_file() for name in shard_names(file.name)):
            return check_gguf_files(str(file))
    return None


async def download_model(
    home: Home,
    source: str,
    env: Mapping[str, str],
    client: httpx2.AsyncClient,
    on_progress: Callable[[ModelProgress], None],
) -> Path:
    if found := await asyncio.to_thread(find_model_on_disk, home, source):
        return found
    hub_and_quant = parse_hub_id(source)
    assert hub_and_quant
    repository, quant = hub_and_quant
    fix = "Check the id, written owner/repo:quant. For a private model, check HF_TOKEN."
    hub, folder = HuggingFaceClient(repository, env, client, fix), _folder(home, repository, quant)
    files = _choose(await hub.files(_PLAIN_GGUF.fullmatch), repository, quant)
    await _download(hub, files, folder, on_progress)
    return await asyncio.to_thread(check_gguf_files, str(folder / files[0].name))


async def download_files(
    home: Home,
    repository: str,
    paths: Sequence[str],
    env: Mapping[str, str],
    client: httpx2.AsyncClient,
    on_progress: Callable[[ModelProgress], None],
) -> list[Path]:
    """Files of a repository by name. Once they are here, the hub is not asked again."""
    folder = home.models / repository.lower()
    local = [folder / PurePosixPath(path).name for path in paths]
    if not await asyncio.to_thread(all, map(Path.is_file, local)):
        hub = HuggingFaceClient(repository, env, client, "Check HF_ENDPOINT and HF_TOKEN.")
        files = await hub.files(paths.__contains__)
        if absent := [path for path in paths if path not in files]:
            raise unusable_model_error(f"{repository} lacks {absent[0]}.", "Check HF_ENDPOINT.")
        await _download(hub, [files[path] for path in paths], folder, on_progress)
    return local


def _folder(home: Home, repository: str, quant: str) -> Path:
    return home.models / repository.lower() / (quant or DEFAULT_QUANT).lower()


def _choose(files: Mapping[str, RemoteFile], repository: str, quant: str) -> list[RemoteFile]:
    models = [
        path
        for path in sorted(files, key=lambda path: (len(path), path))
        if not _NOT_A_MODEL.search(PurePosixPath(path).name) and path == shard_names(path)[0]
    ]
    if not models:
        fix = (
            f"Use a GGUF conversion of it, whose id usually ends in -GGUF, such as {SUGGESTED_MODEL.source}."
        )
        raise unusable_model_error(f"{repository} has no GGUF model file.", fix)
    # Q6_K must not match Q6_K_L.
    wanted = re.compile(rf"(?:^|[-_./]){re.escape(quant or DEFAULT_QUANT)}(?:[-./]|$)", re.IGNORECASE)
    matches = [path for path in models if wanted.search(path)]
    if not matches and (quant or len(models) > 1):
        stems = (re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", path) for path in models)
        offered = ", ".join(sorted({re.split(r"[-./]", stem)[-1] for stem in stems}))
        raise unusable_model_error(
            f"{repository} has no {quant or DEFAULT_QUANT} file.",
            f"Write {repository}:QUANT, with one of: {one_line(offered, 400)}.",
        )
    names = shard_names((matches or models)[0])
    if absent := [name for name in names if name not in files]:
        raise unusable_model_error(
            f"{repository} lacks {absent[0]}, a part of that model.", "Choose another quant."
        )
    return [files[name] for name in names]


async def _download(
    hub: HuggingFaceClient,
    files: list[RemoteFile],
    folder: Path,
    on_progress: Callable[[ModelProgress], None],
) -> None:
    total, done = sum(file.size for file in files), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        on_progress(ModelProgress("downloading", done, total))

    try:
        await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        lock = SessionLock(folder, "lock")
        try:
            missing, held = await asyncio.to_thread(_take_stock, files, folder)
            advance(held)
            for file in missing:
                await _fetch(hub, file, folder, advance)
        finally:
            lock.release()
    except SessionBusy:
        raise unusable_model_error(
            "Another Otto is downloading this model.", "Try again when it has finished."
        ) from None
    except StoreError as error:
        raise unusable_model_error("The model can't be saved.", str(error)) from None
    except OSError as error:
        full = error.errno in DISK_FULL_ERRNOS
        raise unusable_model_error(
            f"The model can't be saved in {folder}: {'the disk is full' if full else error.strerror}.",
            f"{RESUME} {disk_space_advice(folder)}" if full else f"Check that folder. {RESUME}",
        ) from None


def _take_stock(files: list[RemoteFile], folder: Path) -> tuple[list[RemoteFile], int]:
    """The files still to fetch, and the bytes already here."""
    missing = [file for file in files if not (folder / file.name).is_file()]
    sizes = {file.partial: file.size for file in missing}
    needed = sum(sizes.values())
    for part in folder.glob("*.part"):
        if (size := part.stat().st_size) <= sizes.get(part.name, -1):
            needed -= size
        else:
            part.unlink()
    if needed > (free := shutil.disk_usage(folder).free):
        raise unusable_model_error(
            f"The model needs {byte_size(needed)} more in {folder}, and the disk has {byte_size(free)} free.",
            f"Choose a smaller model, or make room. {disk_space_advice(folder)}",
        )
    return missing, sum(file.size for file in files) - needed


async def _fetch(
    hub: HuggingFaceClient, file: RemoteFile, folder: Path, advance: Callable[[int], None]
) -> None:
    part, digest = folder / file.partial, hashlib.sha256()

    def reread(sink: BinaryIO) -> bytes:
        digest.update(piece := sink.read(16 * _PIECE_BYTES))
        return piece

    def append(sink: BinaryIO, piece: bytes) -> None:
        digest.update(piece)
        sink.write(piece)

    with part.open("a+b") as sink:
        sink.seek(0)
        while await asyncio.to_thread(reread, sink):
            pass
        size = told = sink.tell()
        if size < file.size:
            async with aclosing(hub.content(file, size)) as pieces:
                async for piece in pieces:
                    await asyncio.to_thread(append, sink, piece)
                    if (size := size + len(piece)) > file.size:
                        break
                    if size - told >= _PIECE_BYTES or size == file.size:
                        advance(size - told)
                        told = size
    if size < file.size:
        raise ProviderError(Fault.CUT, f"The download of {file.name} ended early.", RESUME)
    # The hub hides the hashes of a gated repository behind asterisks.
    if size > file.size or file.sha256.strip("*") not in ("", digest.hexdigest()):
        await asyncio.to_thread(part.unlink)
        raise unusable_model_error(
            f"{file.name} arrived damaged, and was deleted.", "Try again, and check any proxy."
        )
    part.replace(folder / file.name)
