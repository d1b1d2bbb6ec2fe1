"""Hugging Face's API: the files of a repository, and their content."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

import httpx2

from otto.config.normalize import clean_key, clean_url
from otto.core.errors import ConfigError, Fault, ProviderError
from otto.core.text import one_line
from otto.providers.json_access import loads, nested_count, nested_value
from otto.setup.llama_cpp import unusable_model_error

HUB = "https://huggingface.co"
STALL_SECONDS = 60
RESUME = "Try again: the download goes on from where it stopped."
_MAX_PAGES = 20


@dataclass(frozen=True)
class RemoteFile:
    path: str
    size: int
    sha256: str
    blob: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def partial(self) -> str:
        """Named for its content, so that a file replaced upstream isn't joined to the old one's start."""
        return f"{self.name}.{hashlib.sha256(self.blob.encode()).hexdigest()[:12]}.part"


class HuggingFaceClient:
    def __init__(self, repository: str, env: Mapping[str, str], client: httpx2.AsyncClient, fix: str) -> None:
        self._repository, self._client, self._if_unknown = repository, client, fix
        try:
            self._url = clean_url(env.get("HF_ENDPOINT", "").strip() or HUB)
            token = clean_key(env.get("HF_TOKEN", ""))
        except ConfigError as error:
            raise unusable_model_error("HF_ENDPOINT or HF_TOKEN can't be used.", str(error)) from None
        self._headers = {"authorization": f"Bearer {token}"} if token else {}

    async def files(self, wanted: Callable[[str], object]) -> dict[str, RemoteFile]:
        found, query = {}, "recursive=true&expand=false"
        for _ in range(_MAX_PAGES):
            async with self._get(f"api/models/{self._repository}/tree/main?{query}", {}) as response:
                await response.aread()
            try:
                for file in loads(response.text):
                    if file["type"] == "file" and wanted(path := file["path"]):
                        sha256 = str(nested_value(file, "lfs", "oid") or "")
                        found[path] = RemoteFile(path, nested_count(file, "size"), sha256, str(file["oid"]))
            except (ValueError, LookupError, TypeError):
                raise unusable_model_error(
                    "The hub's answer is not a list of files.", "Check HF_ENDPOINT."
                ) from None
            # Only the query is taken from the link, so that the token stays with this host.
            if not (query := response.links.get("next", {}).get("url", "").partition("?")[2]):
                break
        return found

    async def content(self, file: RemoteFile, start: int) -> AsyncGenerator[bytes, None]:
        path = f"{self._repository}/resolve/main/{quote(file.path)}"
        headers = {"accept-encoding": "identity"} | ({"range": f"bytes={start}-"} if start else {})
        async with self._get(path, headers) as response, aclosing(response.aiter_bytes()) as pieces:
            # A mirror may ignore the range and send it all.
            skip = 0 if response.status_code == 206 else start
            async for piece in pieces:
                yield piece[skip:]
                skip = max(0, skip - len(piece))

    @asynccontextmanager
    async def _get(self, path: str, headers: Mapping[str, str]) -> AsyncIterator[httpx2.Response]:
        # Files redirect to a storage host. The client doesn't pass the token on to another origin.
        try:
            async with self._client.stream(
                "GET",
                f"{self._url}/{path}",
                headers=self._headers | dict(headers),
                follow_redirects=True,
                timeout=STALL_SECONDS,
            ) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = one_line(str(error)) or type(error).__name__
            raise ProviderError(
                Fault.UNREACHABLE,
                f"{self._repository} can't be downloaded: {reason}.",
                f"Check the network, any proxy and HF_ENDPOINT. {RESUME}",
            ) from None

    def _refusal(self, response: httpx2.Response) -> ProviderError:
        name, status = self._repository, response.status_code
        if response.headers.get("x-error-code") == "GatedRepo":
            fix = f"Accept its terms at {HUB}/{name}, and set HF_TOKEN to a token of that account."
            return unusable_model_error(f"{name} is gated.", fix)
        if status == 403:
            return unusable_model_error(
                f"Access to {name} was refused (HTTP 403).", "Check HF_TOKEN, and any proxy."
            )
        # The hub answers 401 for a repository that doesn't exist, as for a private one.
        if status in (401, 404):
            return unusable_model_error(
                f"Hugging Face has no model {name}, or it is private.", self._if_unknown
            )
        return ProviderError(Fault.SERVER, f"Hugging Face answered HTTP {status} for {name}.", RESUME)
