"""Reading a URL as text, with no browser."""

import asyncio
import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx2

from otto.automation.web.page_text import MAX_CHARS, PageText
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite
from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.net.address_guard import AddressGuard
from otto.net.addresses import Address, normalize_host, parse_url
from otto.net.transport import StreamTransport

MAX_BYTES = 5 * 1024 * 1024
MAX_REDIRECTS = 10
READ_SECONDS = 60

_NOTE = "Read as text, with no browser: no script ran."
_HIDDEN_TAGS = ("script", "style", "template", "svg", "title")
_BLOCK_TAG = re.compile(
    r"p|div|br|hr|li|tr|h[1-6]|pre|d[td]|section|article|header|footer|nav|form|blockquote|table"
)
_BYTE_ORDER_MARKS = {b"\xef\xbb\xbf": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}


async def fetch_page_text(target: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite) -> PageText:
    url, status = target.url, None
    if target.path:
        data, content_type = await site.load(target.path)
    else:
        try:
            async with asyncio.timeout(READ_SECONDS):
                url, status, content_type, data = await _fetch(url, guard)
        except (OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = str(error) or f"it didn't answer in {READ_SECONDS} s"
            raise ToolError(f"Can't open {one_line(url)}: {one_line(reason, 400).rstrip('.')}.") from None
    title, text = await asyncio.to_thread(extract_text, data[:MAX_BYTES], content_type)
    is_truncated = len(data) > MAX_BYTES or len(text) > MAX_CHARS
    return PageText(
        site.with_paths_for_urls(url), title, text[:MAX_CHARS], status, (), (_NOTE,), is_truncated
    )


def extract_text(data: bytes, content_type: str) -> tuple[str, str]:
    """The title and text. As in a browser, a byte order mark wins over the header, and that over the page."""
    declared = re.search(
        r"""charset\s*=\s*["']?([\w-]+)""", f"{content_type} {data[:1024].decode('latin-1')}", re.I
    )
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)]
    try:
        text = data.decode(marked[0] if marked else declared[1] if declared else "utf-8", "replace")
    except (LookupError, ValueError):
        text = data.decode(errors="replace")
    if "\0" in text[:8000] or content_type.startswith("application/pdf"):
        raise ToolError(
            f"It is {one_line(content_type, 60) or 'a binary file'}, which can't be read as text."
        )
    if "html" not in content_type.lower():
        return "", text
    page = _HtmlTextExtractor()
    # The parser asserts on some broken declarations. What came before is still worth reading.
    with suppress(AssertionError):
        page.feed(text)
        page.close()
    lines = (re.sub(" +", " ", line).strip(" ") for line in "".join(page.parts).split("\n"))
    return one_line(page.title), "\n".join(filter(None, lines)).replace("\xa0", " ")


async def _fetch(url: str, guard: AddressGuard) -> tuple[str, int, str, bytes]:
    headers = {"user-agent": "otto", "accept-encoding": "gzip"}
    transport = StreamTransport(lambda host, port: guard.connect(Address(normalize_host(host), port)))
    async with httpx2.AsyncClient(transport=transport, trust_env=False, headers=headers) as client:
        for _ in range(MAX_REDIRECTS + 1):
            async with client.stream("GET", url) as response:
                if not response.has_redirect_location:
                    data = bytearray()
                    async for chunk in response.aiter_bytes():
                        data += chunk
                        if len(data) > MAX_BYTES:
                            break
                    return url, response.status_code, response.headers.get("content-type", ""), bytes(data)
                try:
                    url, address = parse_url(urljoin(url, response.headers["location"]))
                except ValueError:
                    raise OSError("it redirects to something that is not a URL") from None
            if reason := guard.navigation_refusal(address, url):
                raise OSError(f"Not followed to {url[:200]}: {reason}")
    raise OSError(f"it redirects more than {MAX_REDIRECTS} times")


class _HtmlTextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.title = self._hidden_tag = self._link = ""
        self._in_pre = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden_tag = self._hidden_tag or (tag if tag in _HIDDEN_TAGS else "")
        self._in_pre = self._in_pre or tag == "pre"
        if _BLOCK_TAG.fullmatch(tag):
            self.parts.append(
                "\n" + ("- " if tag == "li" else "#" * int(tag[1]) + " " if tag[1:].isdigit() else "")
            )
        elif tag in ("td", "th"):
            self.parts.append(" | ")
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_tag:
            self._hidden_tag = ""
        self._in_pre = self._in_pre and tag != "pre"
        if _BLOCK_TAG.fullmatch(tag):
            self.parts.append("\n")
        elif tag == "a" and self._link and not self._link.startswith(("#", "javascript:")):
            self.parts.append(f" ({one_line(self._link, 150)})")

    def handle_data(self, data: str) -> None:
        if self._hidden_tag == "title":
            self.title = self.title or data
        elif not self._hidden_tag:
            self.parts.append(data.replace(" ", "\xa0") if self._in_pre else re.sub(r"\s+", " ", data))
