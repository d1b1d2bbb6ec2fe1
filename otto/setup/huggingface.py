"""A small client for Hugging Face's API, which lists a repository's files and streams their content."""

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

DEFAULT_HUB_URL = "https://huggingface.co"
# A request fails if nothing arrives for this long.
STALL_SECONDS = 60
RESUME_ADVICE = "Try again: the download continues from where it stopped."
# The most pages of a repository's list of files that are read.
_MAX_PAGES = 20


@dataclass(frozen=True)
class RemoteFile:
    """A file in a repository. `blob_id` is git's id for its content. `sha256` is empty if it is not given."""

    path: str
    size: int
    sha256: str
    blob_id: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def partial_name(self) -> str:
        """The file's name while it is incomplete.

        It depends on the content, so that if the file changes on Hugging Face, the download starts again.
        """
        return f"{self.name}.{hashlib.sha256(self.blob_id.encode()).hexdigest()[:12]}.part"


class HuggingFaceClient:
    """Reads one repository on Hugging Face's server, which is called the hub.

    `not_found_fix` is the advice to give if the repository is not found.
    """

    def __init__(
        self, repository: str, env: Mapping[str, str], client: httpx2.AsyncClient, not_found_fix: str
    ) -> None:
        self._repository = repository
        self._client = client
        self._not_found_fix = not_found_fix
        try:
            self._url = clean_url(env.get("HF_ENDPOINT", "").strip() or DEFAULT_HUB_URL)
            token = clean_key(env.get("HF_TOKEN", ""))
        except ConfigError as error:
            raise unusable_model_error("HF_ENDPOINT or HF_TOKEN can't be used.", str(error)) from None
        self._headers = {"authorization": f"Bearer {token}"} if token else {}

    async def list_files(self, is_wanted: Callable[[str], object]) -> dict[str, RemoteFile]:
        """The repository's files whose paths pass `is_wanted`, by path."""
        files = {}
        query = "recursive=true&expand=false"
        for _ in range(_MAX_PAGES):
            async with self._get(f"api/models/{self._repository}/tree/main?{query}", {}) as response:
                await response.aread()
            files.update({file.path: file for file in _parse_listing(response.text, is_wanted)})
            # Only the query is taken from the next page's link, so that the token is sent to no other host.
            query = response.links.get("next", {}).get("url", "").partition("?")[2]
            if not query:
                break
        return files

    async def stream_content(self, file: RemoteFile, offset: int) -> AsyncGenerator[bytes, None]:
        """Yield the file's bytes from `offset` onwards."""
        path = f"{self._repository}/resolve/main/{quote(file.path)}"
        headers = {"accept-encoding": "identity"}
        if offset:
            headers["range"] = f"bytes={offset}-"
        async with self._get(path, headers) as response, aclosing(response.aiter_bytes()) as chunks:
            # A mirror may ignore the range and send the whole file.
            bytes_to_skip = 0 if response.status_code == 206 else offset
            async for chunk in chunks:
                yield chunk[bytes_to_skip:]
                bytes_to_skip = max(0, bytes_to_skip - len(chunk))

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
                    raise self._error_for(response)
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = one_line(str(error)) or type(error).__name__
            raise ProviderError(
                Fault.UNREACHABLE,
                f"{self._repository} can't be downloaded: {reason}.",
                f"Check the network, any proxy and HF_ENDPOINT. {RESUME_ADVICE}",
            ) from None

    def _error_for(self, response: httpx2.Response) -> ProviderError:
        name = self._repository
        status = response.status_code
        if response.headers.get("x-error-code") == "GatedRepo":
            fix = (
                f"Accept its terms at {DEFAULT_HUB_URL}/{name}, and set HF_TOKEN to a token of that account."
            )
            return unusable_model_error(f"{name} is gated.", fix)
        if status == 403:
            return unusable_model_error(
                f"Access to {name} was refused (HTTP 403).", "Check HF_TOKEN, and any proxy."
            )
        # The hub answers 401 both for a private repository and for one that doesn't exist.
        if status in (401, 404):
            return unusable_model_error(
                f"Hugging Face has no model {name}, or it is private.", self._not_found_fix
            )
        return ProviderError(Fault.SERVER, f"Hugging Face answered HTTP {status} for {name}.", RESUME_ADVICE)


def _parse_listing(text: str, is_wanted: Callable[[str], object]) -> list[RemoteFile]:
    try:
        return [
            RemoteFile(
                path=item["path"],
                size=nested_count(item, "size"),
                sha256=str(nested_value(item, "lfs", "oid") or ""),
                blob_id=str(item["oid"]),
            )
            for item in loads(text)
            if item["type"] == "file" and is_wanted(item["path"])
        ]
    except (ValueError, LookupError, TypeError):
        raise unusable_model_error(
            "Hugging Face's answer is not a list of files.", "Check HF_ENDPOINT."
        ) from None
