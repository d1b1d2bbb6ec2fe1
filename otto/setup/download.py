"""Downloading a model's files from Hugging Face into Otto's home, with progress and resuming.

GGUF is llama.cpp's file format for models. A quant is a quantisation of a model, such as Q4_K_M, and a large
model is split into files called shards. The hub is Hugging Face's server.

`huggingface_hub` is not used, because a model is gigabytes and version 2.8 of that library:
- can't resume. It deletes the partial file when a download stops, and the next one starts from zero.
- can't be stopped by cancelling a task. It blocks a thread, and only its progress callback can interrupt it,
  which it calls once every 10 MiB.
- doesn't check the SHA-256 of a file that it downloads over HTTP, so a damaged file is kept.
"""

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
from otto.core.errors import Fault, ProviderError
from otto.core.text import byte_size, one_line
from otto.setup.huggingface import RESUME_ADVICE, HuggingFaceClient, RemoteFile
from otto.setup.llama_cpp import (
    SUGGESTED_MODEL,
    check_gguf_files,
    parse_hub_id,
    shard_names,
    unusable_model_error,
)
from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice, is_full
from otto.storage.lock import ExclusiveLock, LockBusy, LockUnusable

DEFAULT_QUANT = "Q4_K_M"
_PROGRESS_STEP_BYTES = 2**20
_HASH_CHUNK_BYTES = 16 * 2**20
# A path from the hub becomes a local file name, so it must be safe on every system.
_SAFE_GGUF_PATH = re.compile(r"(?:\w[\w .+-]*/)*\w[\w .+-]*\.gguf")
# GGUF files with these names are not models. They hold a model's add-on for reading images, or data that is
# used to quantise a model.
_NOT_A_MODEL = re.compile(r"mmproj|imatrix", re.IGNORECASE)


@dataclass(frozen=True)
class ModelProgress:
    """How far a local model is from being ready. The counts are bytes, and loading has no total."""

    stage: Literal["downloading", "loading"]
    done: int
    total: int | None


OnProgress = Callable[[ModelProgress], None]


def find_model_on_disk(home: Home, source: str) -> Path | None:
    """The GGUF file to load for a path or a Hugging Face id, or None if it must be downloaded first."""
    hub_id = parse_hub_id(source)
    if not hub_id:
        return check_gguf_files(source)
    for file in sorted(_model_folder(home, *hub_id).glob("*.gguf")):
        if all(file.with_name(name).is_file() for name in shard_names(file.name)):
            return check_gguf_files(str(file))
    return None


async def download_model(
    home: Home, source: str, env: Mapping[str, str], client: httpx2.AsyncClient, on_progress: OnProgress
) -> Path:
    """Return the GGUF file to load for `source`. Download it first, unless it is already on disk."""
    if file := await asyncio.to_thread(find_model_on_disk, home, source):
        return file
    hub_id = parse_hub_id(source)
    assert hub_id, "A path is either found on disk or raises an error."
    repository, quant = hub_id
    not_found_fix = "Check the id, written owner/repo:quant. For a private model, check HF_TOKEN."
    hub = HuggingFaceClient(repository, env, client, not_found_fix)
    files = _choose_model_files(await hub.list_files(_SAFE_GGUF_PATH.fullmatch), repository, quant)
    folder = _model_folder(home, repository, quant)
    await _download_missing_files(hub, files, folder, on_progress)
    return await asyncio.to_thread(check_gguf_files, str(folder / files[0].name))


async def download_files(
    home: Home,
    repository: str,
    paths: Sequence[str],
    env: Mapping[str, str],
    client: httpx2.AsyncClient,
    on_progress: OnProgress,
) -> list[Path]:
    """Return local copies of these files of a repository. If all are on disk, no request is made."""
    folder = home.models / repository.lower()
    local_files = [folder / PurePosixPath(path).name for path in paths]
    if await asyncio.to_thread(lambda: all(file.is_file() for file in local_files)):
        return local_files
    hub = HuggingFaceClient(repository, env, client, not_found_fix="Check HF_ENDPOINT and HF_TOKEN.")
    remote_files = await hub.list_files(lambda path: path in paths)
    for path in paths:
        if path not in remote_files:
            raise unusable_model_error(f"{repository} lacks {path}.", "Check HF_ENDPOINT.")
    await _download_missing_files(hub, [remote_files[path] for path in paths], folder, on_progress)
    return local_files


def _model_folder(home: Home, repository: str, quant: str) -> Path:
    return home.models / repository.lower() / (quant or DEFAULT_QUANT).lower()


def _choose_model_files(files: Mapping[str, RemoteFile], repository: str, quant: str) -> list[RemoteFile]:
    """Return all the shards of the model with this quant.

    If `quant` is empty, choose the model with `DEFAULT_QUANT`, or else the repository's only model.
    """
    # A model is represented by its first shard. The shortest path wins if several match.
    models = [
        path
        for path in sorted(files, key=lambda path: (len(path), path))
        if not _NOT_A_MODEL.search(PurePosixPath(path).name) and path == shard_names(path)[0]
    ]
    if not models:
        fix = f"Use a GGUF version of it. Such ids usually end in -GGUF, as in {SUGGESTED_MODEL.source}."
        raise unusable_model_error(f"{repository} has no GGUF model file.", fix)
    wanted_quant = quant or DEFAULT_QUANT
    # Q6_K must not match Q6_K_L.
    quant_pattern = re.compile(rf"(?:^|[-_./]){re.escape(wanted_quant)}(?:[-./]|$)", re.IGNORECASE)
    matches = [path for path in models if quant_pattern.search(path)]
    if not matches and (quant or len(models) > 1):
        available = ", ".join(sorted({_quant_of(path) for path in models}))
        raise unusable_model_error(
            f"{repository} has no {wanted_quant} file.",
            f"Write {repository}:QUANT, with one of: {one_line(available, 400)}.",
        )
    shards = shard_names(matches[0] if matches else models[0])
    for shard in shards:
        if shard not in files:
            raise unusable_model_error(
                f"{repository} lacks {shard}, a part of that model.", "Choose another quant."
            )
    return [files[shard] for shard in shards]


def _quant_of(path: str) -> str:
    """The last word of a model's file name, which by convention is its quant."""
    stem = re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", path)
    return re.split(r"[-./]", stem)[-1]


async def _download_missing_files(
    hub: HuggingFaceClient, files: list[RemoteFile], folder: Path, on_progress: OnProgress
) -> None:
    """Download the files that are not in `folder` yet, while holding the folder's lock."""
    total_bytes = sum(file.size for file in files)
    done_bytes = 0

    def add_progress(byte_count: int) -> None:
        nonlocal done_bytes
        done_bytes += byte_count
        on_progress(ModelProgress("downloading", done_bytes, total_bytes))

    try:
        await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        lock = ExclusiveLock(folder / "lock", wait_seconds=0)
        try:
            missing, needed_bytes = await asyncio.to_thread(_prepare_folder, files, folder)
            add_progress(total_bytes - needed_bytes)
            for file in missing:
                await _download_file(hub, file, folder, add_progress)
        finally:
            lock.release()
    except LockBusy:
        raise unusable_model_error(
            "Another Otto is downloading this model.", "Try again when it has finished."
        ) from None
    except LockUnusable as error:
        raise _cannot_save_error(folder, str(error), disk_is_full=is_full(folder)) from None
    except OSError as error:
        raise _cannot_save_error(
            folder, error.strerror, disk_is_full=error.errno in DISK_FULL_ERRNOS
        ) from None


def _cannot_save_error(folder: Path, reason: str | None, *, disk_is_full: bool) -> ProviderError:
    if disk_is_full:
        reason = "the disk is full"
        fix = f"{RESUME_ADVICE} {disk_space_advice(folder)}"
    else:
        fix = f"Check that folder. {RESUME_ADVICE}"
    return unusable_model_error(f"The model can't be saved in {folder}: {reason}.", fix)


def _prepare_folder(files: list[RemoteFile], folder: Path) -> tuple[list[RemoteFile], int]:
    """Delete partial files that can't be resumed, and check that the rest of the download fits on the disk.

    Return the files that are missing, and how many of their bytes are still to come.
    """
    missing = [file for file in files if not (folder / file.name).is_file()]
    full_sizes = {file.partial_name: file.size for file in missing}
    needed_bytes = sum(full_sizes.values())
    for partial_file in folder.glob("*.part"):
        size = partial_file.stat().st_size
        if partial_file.name in full_sizes and size <= full_sizes[partial_file.name]:
            needed_bytes -= size
        else:
            partial_file.unlink()
    free_bytes = shutil.disk_usage(folder).free
    if needed_bytes > free_bytes:
        raise unusable_model_error(
            f"The model needs {byte_size(needed_bytes)} more in {folder}, "
            f"and the disk has {byte_size(free_bytes)} free.",
            f"Choose a smaller model, or make room. {disk_space_advice(folder)}",
        )
    return missing, needed_bytes


async def _download_file(
    hub: HuggingFaceClient, file: RemoteFile, folder: Path, add_progress: Callable[[int], None]
) -> None:
    """Complete one file's partial copy, check its hash, and give it its final name."""
    partial_file = folder / file.partial_name
    digest = hashlib.sha256()

    def hash_next_chunk(output: BinaryIO) -> bool:
        chunk = output.read(_HASH_CHUNK_BYTES)
        digest.update(chunk)
        return bool(chunk)

    def hash_and_append(output: BinaryIO, chunk: bytes) -> None:
        digest.update(chunk)
        output.write(chunk)

    with partial_file.open("a+b") as output:
        # The bytes from an earlier attempt are hashed a chunk at a time, so that this can be cancelled.
        output.seek(0)
        while await asyncio.to_thread(hash_next_chunk, output):
            pass
        size = output.tell()
        reported_size = size
        if size < file.size:
            async with aclosing(hub.stream_content(file, offset=size)) as chunks:
                async for chunk in chunks:
                    await asyncio.to_thread(hash_and_append, output, chunk)
                    size += len(chunk)
                    if size > file.size:
                        break
                    if size - reported_size >= _PROGRESS_STEP_BYTES or size == file.size:
                        add_progress(size - reported_size)
                        reported_size = size
    if size < file.size:
        raise ProviderError(Fault.CUT, f"The download of {file.name} ended early.", RESUME_ADVICE)
    # For a gated repository, which requires accepting its terms, the hub gives asterisks in place of the
    # hash.
    expected_hash = file.sha256.strip("*")
    if size > file.size or (expected_hash and expected_hash != digest.hexdigest()):
        await asyncio.to_thread(partial_file.unlink)
        raise unusable_model_error(
            f"{file.name} arrived damaged, and was deleted.", "Try again, and check any proxy."
        )
    partial_file.replace(folder / file.name)
