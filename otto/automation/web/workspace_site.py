"""Serves the workspace's files to the browser as if they were a web site at `ORIGIN`.

With `file:` URLs, JavaScript modules and `fetch` would fail, and Otto could not check which paths a page
loads.
"""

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

# In a URL, this comes before the absolute path of a file that is outside the workspace's root.
_ABSOLUTE_PATH_PREFIX = "/@/"
# A scheme such as "https:". "localhost:3000" doesn't match, because a port follows its colon.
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
    """A normalized URL. It has a `path` if it is a workspace file, and otherwise an `address`."""

    url: str
    address: Address | None = None
    path: Path | None = None


def is_file_url(url: str) -> bool:
    """Whether the URL stands for a file of the workspace."""
    return url.startswith(f"{ORIGIN}/")


@dataclass(frozen=True)
class WorkspaceSite:
    """Converts between workspace paths and URLs, and loads the files that the deny rules allow."""

    workspace: Workspace
    executor: Executor
    rules: PermissionRules

    def resolve(self, text: str) -> ResolvedUrl:
        """Interpret what the model wrote: a URL with or without its scheme, or a path."""
        text = text.strip()
        if text[:5].lower() == "file:":
            return self._resolve_file_scheme(text)
        if not _SCHEME.match(text):
            if self._exists(text):
                return self._url_for_file(text, "")
            name = re.split("[?#]", text, maxsplit=1)[0]
            first_part = name.partition("/")[0]
            if self._exists(first_part) or not _looks_like_host(first_part):
                return self._url_for_file(name, text[len(name) :])
            _, address = parse_url(f"http://{text}")
            scheme = "https" if address.zone == "public" and address.port == 80 else "http"
            text = f"{scheme}://{text}"
        url, address = parse_url(text)
        if not url.startswith("http"):
            raise ToolError("A WebSocket is not a page. Open the page that uses it.")
        return ResolvedUrl(url, path=self.path_of(url)) if is_file_url(url) else ResolvedUrl(url, address)

    def path_of(self, url: str) -> Path:
        """The file that a workspace URL stands for. Raises `ToolError` if it may not be read."""
        route = unquote(urlsplit(url).path)
        if route.startswith(_ABSOLUTE_PATH_PREFIX):
            absolute = route.removeprefix(_ABSOLUTE_PATH_PREFIX)
            return self._allowed_path(absolute if Path(absolute).drive else f"/{absolute}")
        return self._allowed_path(str(self.workspace.root / route.lstrip("/")))

    def with_paths_for_urls(self, text: str) -> str:
        """Replace the workspace URLs in a text with the paths that they stand for."""
        return re.sub(
            rf"{re.escape(ORIGIN)}(?:/@(?=/)|/)([^\s?#]*)", lambda url: unquote(url[1]) or ".", text
        )

    async def load(self, path: Path) -> tuple[bytes, str]:
        """A file's content and content type. For a folder, its index.html is loaded."""
        try:
            info = await self.executor.stat(path)
            if info and info.kind == "folder":
                path = self._allowed_path(str(path / "index.html"))
                info = await self.executor.stat(path)
            shown = one_line(self.workspace.display_name(path))
            if denied := await self.workspace.denied_among([path.as_posix()], "read_file"):
                rule = next(iter(denied.values()))
                raise ToolError(f"The person has a rule against reading {shown}, {rule}.")
            if not info or info.kind != "file":
                raise ToolError(f"{shown} {'is not a regular file' if info else 'does not exist'}.")
            if info.size > MAX_FILE_BYTES:
                raise ToolError(f"{shown} is over {byte_size(MAX_FILE_BYTES)}. Serve it with a real server.")
            async with aclosing(self.executor.read(path)) as chunks:
                data = b"".join([chunk async for chunk in chunks])
        except OSError as error:
            raise ToolError(f"Can't read {one_line(path.name)}: {error.strerror or error}.") from None
        content_type = _content_type_for(path.suffix.lower())
        declares_charset = content_type == "text/html" and re.search(rb"(?i)<meta[^>]+charset", data[:1024])
        if declares_charset or not content_type.startswith("text/"):
            return data, content_type
        # Browsers and Python have different names for encodings, so the text is converted to UTF-8.
        text = await asyncio.to_thread(decode_text, data)
        return data if text is None else well_formed(text).encode(), f"{content_type}; charset=utf-8"

    async def with_folder_slash(self, target: ResolvedUrl) -> ResolvedUrl:
        """Add a final slash to a folder's URL, without which its page's relative links would be wrong.

        Raises `ToolError` if the target can't be loaded.
        """
        assert target.path
        await self.load(target.path)
        info = await self.executor.stat(target.path)
        if info and info.kind == "folder":
            return ResolvedUrl(re.sub(r"/?(?=[?#]|$)", "/", target.url, count=1), path=target.path)
        return target

    def _resolve_file_scheme(self, url: str) -> ResolvedUrl:
        from urllib.request import url2pathname

        try:
            parts = urlsplit(url)
        except ValueError:
            raise ToolError(f"{one_line(url)} is not a file's URL. Give a path in the workspace.") from None
        if parts.netloc.lower() not in ("", "localhost"):
            raise ToolError(f"{one_line(url)} is on another machine. Give a path in the workspace.")
        query_and_fragment = re.search(r"[?#].*", url)
        return self._url_for_file(
            url2pathname(parts.path), query_and_fragment[0] if query_and_fragment else ""
        )

    def _url_for_file(self, name: str, query_and_fragment: str) -> ResolvedUrl:
        path = self._allowed_path(name)
        root = self.workspace.root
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


def _content_type_for(suffix: str) -> str:
    # This uses Python's built-in table, because the system's own differs from one machine to the next.
    _, standard_types = mimetypes.MimeTypes().types_map
    content_type = _CONTENT_TYPES.get(suffix) or standard_types.get(suffix, "text/plain")
    # A browser would download source code with these types, instead of showing it.
    if content_type.startswith(("text/x-", "application/x-sh")):
        return "text/plain"
    return content_type


def _looks_like_host(text: str) -> bool:
    if text.startswith("."):
        return False
    return text.lower() == "localhost" or bool(re.search(r":\d+$|^\[.*\]$", text)) or looks_like_site(text)
