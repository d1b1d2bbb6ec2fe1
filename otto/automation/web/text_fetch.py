"""Fetches a URL and extracts its text without a browser. `browse` uses this when there is no Chromium."""

import asyncio
import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import NamedTuple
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
_HEADING_MARKS = {"h1": "#", "h2": "##", "h3": "###", "h4": "####", "h5": "#####", "h6": "######"}

_BYTE_ORDER_MARKS = {b"\xef\xbb\xbf": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}


class _Download(NamedTuple):
    """A document's content. `url` is where any redirects led, and a workspace file has no `status`."""

    url: str
    status: int | None
    content_type: str
    data: bytes


async def fetch_page_text(target: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite) -> PageText:
    if target.path:
        data, content_type = await site.load(target.path)
        download = _Download(target.url, None, content_type, data)
    else:
        try:
            async with asyncio.timeout(READ_SECONDS):
                download = await _fetch(target.url, guard)
        except (OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = one_line(str(error) or f"it didn't answer in {READ_SECONDS} s", 400).rstrip(".")
            raise ToolError(f"Can't open {one_line(target.url)}: {reason}.") from None
    title, text = await asyncio.to_thread(extract_text, download.data[:MAX_BYTES], download.content_type)
    return PageText(
        url=site.with_paths_for_urls(download.url),
        title=title,
        text=text[:MAX_CHARS],
        status=download.status,
        notes=(_NOTE,),
        is_truncated=len(download.data) > MAX_BYTES or len(text) > MAX_CHARS,
    )


def extract_text(data: bytes, content_type: str) -> tuple[str, str]:
    """A document's title and text. Raises `ToolError` if it is binary."""
    try:
        text = data.decode(_encoding_of(data, content_type), "replace")
    except (LookupError, ValueError):
        text = data.decode(errors="replace")
    if "\0" in text[:8000] or content_type.startswith("application/pdf"):
        raise ToolError(
            f"It is {one_line(content_type, 60) or 'a binary file'}, which can't be read as text."
        )
    if "html" not in content_type.lower():
        return "", text
    extractor = _HtmlTextExtractor()
    # The parser fails an assertion on some broken declarations. The text before that is still worth reading.
    with suppress(AssertionError):
        extractor.feed(text)
        extractor.close()
    lines = (re.sub(" +", " ", line).strip(" ") for line in "".join(extractor.parts).split("\n"))
    return one_line(extractor.title), "\n".join(filter(None, lines)).replace("\xa0", " ")


def _encoding_of(data: bytes, content_type: str) -> str:
    """A document's encoding. As in a browser, it comes from a byte order mark, the header or the page.

    They are tried in that order.
    """
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    declarations = f"{content_type} {data[:1024].decode('latin-1')}"
    declared = re.search(r"""charset\s*=\s*["']?([\w-]+)""", declarations, re.IGNORECASE)
    return declared[1] if declared else "utf-8"


async def _fetch(url: str, guard: AddressGuard) -> _Download:
    """Download a URL. Redirects are followed here, so that the guard can check each one."""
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
                    content_type = response.headers.get("content-type", "")
                    return _Download(url, response.status_code, content_type, bytes(data))
                try:
                    url, address = parse_url(urljoin(url, response.headers["location"]))
                except ValueError:
                    raise OSError("it redirects to something that is not a URL") from None
            if reason := guard.navigation_refusal(address, url):
                raise OSError(f"Not followed to {url[:200]}: {reason}")
    raise OSError(f"it redirects more than {MAX_REDIRECTS} times")


class _HtmlTextExtractor(HTMLParser):
    """Collects a page's visible text in `parts`, with headings and lists marked as in Markdown."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.title = ""
        # The element whose content is being skipped, if any.
        self._hidden_tag = ""
        self._link = ""
        self._in_pre = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN_TAGS and not self._hidden_tag:
            self._hidden_tag = tag
        if tag == "pre":
            self._in_pre = True
        if tag == "li":
            self.parts.append("\n- ")
        elif tag in _HEADING_MARKS:
            self.parts.append(f"\n{_HEADING_MARKS[tag]} ")
        elif _BLOCK_TAG.fullmatch(tag):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" | ")
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_tag:
            self._hidden_tag = ""
        if tag == "pre":
            self._in_pre = False
        if _BLOCK_TAG.fullmatch(tag):
            self.parts.append("\n")
        elif tag == "a" and self._link and not self._link.startswith(("#", "javascript:")):
            self.parts.append(f" ({one_line(self._link, 150)})")

    def handle_data(self, data: str) -> None:
        if self._hidden_tag == "title":
            self.title = self.title or data
        elif not self._hidden_tag:
            # In <pre>, spaces become no-break spaces, so that they survive when spaces are collapsed later.
            self.parts.append(data.replace(" ", "\xa0") if self._in_pre else re.sub(r"\s+", " ", data))
