"""The test, made once before tracing starts, that the Langfuse server answers and accepts the keys."""

import queue
import re
import threading

import httpx2

from otto.core.text import one_line
from otto.net.proxy import proxy_for
from otto.tracing.library_logs import THREAD_NAME
from otto.tracing.settings import LangfuseSettings

PROBE_SECONDS = 1.0


def proxy_for_langfuse(settings: LangfuseSettings) -> str | None:
    """The proxy that `otto.net.proxy` picks for the Langfuse server, or None to connect directly."""
    url = httpx2.URL(settings.url)
    return proxy_for(url.scheme, url.host, url.port)


def find_server_problem(settings: LangfuseSettings) -> str | None:
    """Return why the server can't take traces and how to fix that, or None if it can."""
    if not _is_http_url(settings.url):
        return f"{settings.url_variable} is not an http:// or https:// URL. Set it to Langfuse's address."
    url = _url_without_secrets(settings.url)
    fix = f"Check {settings.url_variable}, or set LANGFUSE_TRACING_ENABLED=false."
    match _request_projects(settings):
        case None:
            return f"Langfuse at {url} didn't answer within a second. {fix}"
        case Exception() as error:
            return f"Langfuse can't be reached at {url} ({one_line(str(error))}). {fix}"
        case httpx2.Response(status_code=401 | 403):
            return (
                f"Langfuse at {url} refused the keys. Check LANGFUSE_PUBLIC_KEY and "
                f"LANGFUSE_SECRET_KEY, and that {settings.url_variable} names their region."
            )
        case httpx2.Response(status_code=429):
            # The server is there, and its rate limit is only temporary.
            return None
        case httpx2.Response(status_code=status) if status >= 500:
            return f"Langfuse at {url} failed (HTTP {status}). {fix}"
        case httpx2.Response(status_code=status) as response:
            is_web_page = "html" in response.headers.get("content-type", "")
            if is_web_page or not response.is_success:
                return f"There is no Langfuse API at {url} (HTTP {status}). {fix}"
    return None


def _is_http_url(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, ValueError):
        return False
    has_host = re.fullmatch(r"[\w.:-]+", url.host) is not None
    return url.scheme in ("http", "https") and has_host and 0 <= (url.port or 0) < 2**16


def _url_without_secrets(url: str) -> str:
    """The URL without its user name, password, query and fragment."""
    without_query = re.split(r"[?#]", url)[0]
    return one_line(re.sub(r"(^|(?<=//))[^/]*@", "", without_query))


def _request_projects(settings: LangfuseSettings) -> httpx2.Response | Exception | None:
    """Ask the server for the keys' project. Return its response, the error, or None if it took too long.

    The request has its own thread, because a socket's timeout covers neither DNS nor a very slow reply.
    """
    outcomes: queue.SimpleQueue[httpx2.Response | Exception | None] = queue.SimpleQueue()
    # Loading the certificates is slow, and plain HTTP doesn't need them.
    uses_tls = not settings.url.lower().startswith("http://")
    client = httpx2.Client(
        base_url=settings.url,
        headers={"authorization": f"Basic {settings.basic_auth_token}"},
        timeout=PROBE_SECONDS,
        transport=httpx2.HTTPTransport(verify=uses_tls, proxy=proxy_for_langfuse(settings)),
        follow_redirects=False,
    )

    def request() -> None:
        try:
            with client, client.stream("GET", "api/public/projects") as response:
                outcomes.put(response)
        except httpx2.TimeoutException:
            outcomes.put(None)
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=request, name=THREAD_NAME, daemon=True).start()
    try:
        return outcomes.get(timeout=PROBE_SECONDS)
    except queue.Empty:
        return None
