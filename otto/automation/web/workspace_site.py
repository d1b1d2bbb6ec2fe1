"""The workspace as a web site. Over `file:`, modules and fetch would fail, and no path could be checked."""

import asyncio
import mimetypes
import re
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from otto.automation.web.allowed_sites import looks_like_site
from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.text import byte_size, one_line, well_formed
from otto.core.tools import PermissionNeeds
from otto.files.encoding import decode_text
from otto.files.workspace import Workspace
from otto.net.addresses import Address, parse_url

ORIGIN = "http://workspace.localhost"
MAX_FILE_BYTES = 64 * 1024 * 1024

# What follows this is a whole path, for a file that isn't under the root.
_ABSOLUTE_PATH_PREFIX = "/@/"
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_CONTENT_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
    ".webp": "image/webp",
    ".xhtml": "application/xhtml+xml",
    ".csv": "text/plain",
    ".md": "text/plain",
}


@dataclass(frozen=True)
class ResolvedUrl:
    """A file of the workspace has a `path`, and anything else an `address`."""

    url: str
    address: Address | None = None
    path: Path | None = None


def is_file_url(url: str) -> bool:
    return url.startswith(f"{ORIGIN}/")


@dataclass(frozen=True)
class WorkspaceSite:
    workspace: Workspace
    executor: Executor
    rules: PermissionRules

    def resolve(self, text: str) -> ResolvedUrl:
        """Read what a model or person would write: a URL, with or without its scheme, or a path."""
        text = text.strip()
        if text[:5].lower() == "file:":
            host, name, query_and_fragment = _split_file_url(text)
            if host.lower() not in ("", "localhost"):
                raise ToolError(f"{one_line(text)} is on another machine. Give a path in the workspace.")
            return self._url_for_file(name, query_and_fragment)
        if not _SCHEME.match(text):
            name = re.split("[?#]", text, maxsplit=1)[0]
            first = name.partition("/")[0]
            if self._exists(text):
                return self._url_for_file(text, "")
            if self._exists(first) or not _looks_like_host(first):
                return self._url_for_file(name, text[len(name) :])
            address = parse_url(f"http://{text}")[1]
            text = f"{'https' if address.zone == 'public' and address.port == 80 else 'http'}://{text}"
        url, address = parse_url(text)
        if not url.startswith("http"):
            raise ToolError("A WebSocket is not a page. Open the page that uses it.")
        return ResolvedUrl(url, path=self.path_of(url)) if is_file_url(url) else ResolvedUrl(url, address)

    def path_of(self, url: str) -> Path:
        route = unquote(urlsplit(url).path)
        if route.startswith(_ABSOLUTE_PATH_PREFIX):
            absolute = route.removeprefix(_ABSOLUTE_PATH_PREFIX)
            return self._allowed_path(absolute if Path(absolute).drive else f"/{absolute}")
        return self._allowed_path(str(self.workspace.root / route.lstrip("/")))

    def with_paths_for_urls(self, text: str) -> str:
        """With the workspace's URLs as the paths that they stand for."""
        return re.sub(
            rf"{re.escape(ORIGIN)}(?:/@(?=/)|/)([^\s?#]*)", lambda url: unquote(url[1]) or ".", text
        )

    async def load(self, path: Path) -> tuple[bytes, str]:
        """A file's content and type. A folder stands for its index.html."""
        try:
            info = await self.executor.stat(path)
            if info and info.kind == "folder":
                path = self._allowed_path(str(path / "index.html"))
                info = await self.executor.stat(path)
            shown = one_line(self.workspace.display_name(path))
            for rule in (await self.workspace.denied_among([path.as_posix()], "read_file")).values():
                raise ToolError(f"The person has a rule against reading {shown}, {rule}.")
            if not info or info.kind != "file":
                raise ToolError(f"{shown} {'is not a regular file' if info else 'does not exist'}.")
            if info.size > MAX_FILE_BYTES:
                raise ToolError(f"{shown} is over {byte_size(MAX_FILE_BYTES)}. Serve it with a real server.")
            async with aclosing(self.executor.read(path)) as pieces:
                data = b"".join([piece async for piece in pieces])
        except OSError as error:
            raise ToolError(f"Can't read {one_line(path.name)}: {error.strerror or error}.") from None
        suffix = path.suffix.lower()
        # The system's own table differs from one machine to the next.
        content_type = _CONTENT_TYPES.get(suffix) or mimetypes.MimeTypes().types_map[True].get(
            suffix, "text/plain"
        )
        if content_type.startswith(("text/x-", "application/x-sh")):
            content_type = "text/plain"
        declared = content_type == "text/html" and re.search(rb"(?i)<meta[^>]+charset", data[:1024])
        if declared or not content_type.startswith("text/"):
            return data, content_type
        # Browsers know encodings by other names than Python does, so the text is sent as UTF-8.
        text = await asyncio.to_thread(decode_text, data)
        return data if text is None else well_formed(text).encode(), f"{content_type}; charset=utf-8"

    async def with_folder_slash(self, target: ResolvedUrl) -> ResolvedUrl:
        """A folder's URL needs its last slash, or the links in its page lead astray."""
        assert target.path
        await self.load(target.path)
        info = await self.executor.stat(target.path)
        if info and info.kind == "folder":
            return ResolvedUrl(re.sub(r"/?(?=[?#]|$)", "/", target.url, count=1), path=target.path)
        return target

    def _url_for_file(self, name: str, query_and_fragment: str) -> ResolvedUrl:
        path, root = self._allowed_path(name), self.workspace.root
        if path.is_relative_to(root):
            route = "/" + "/".join(path.relative_to(root).parts)
        else:
            route = _ABSOLUTE_PATH_PREFIX + path.as_posix().lstrip("/")
        return ResolvedUrl(f"{ORIGIN}{quote(route, errors='replace')}{query_and_fragment}", path=path)

    def _allowed_path(self, name: str) -> Path:
        path = self.workspace.resolve(name)
        needs = PermissionNeeds(spellings=(self.workspace.relative_name(path), path.as_posix()))
        if rule := self.rules.denying_rule("read_file", needs) or self.rules.denying_rule("browse", needs):
            raise ToolError(f"The person has a rule against reading {one_line(path.name)}, {rule}.")
        return path

    def _exists(self, name: str) -> bool:
        try:
            return self.workspace.on_host and self.workspace.resolve(name).exists()
        except (ToolError, OSError):
            return False


def _looks_like_host(text: str) -> bool:
    if text.startswith("."):
        return False
    return text.lower() == "localhost" or bool(re.search(r":\d+$|^\[.*\]$", text)) or looks_like_site(text)


def _split_file_url(url: str) -> tuple[str, str, str]:
    from urllib.request import url2pathname

    try:
        parts = urlsplit(url)
    except ValueError:
        raise ToolError(f"{one_line(url)} is not a file's URL. Give a path in the workspace.") from None
    query_and_fragment = re.search(r"[?#].*", url)
    return parts.netloc, url2pathname(parts.path), query_and_fragment[0] if query_and_fragment else ""
