"""Asking the host, once, whether it will take traces."""

import queue
import re
import threading

import httpx2

from otto.core.text import one_line
from otto.net.proxy import proxy_for
from otto.tracing.library_logs import THREAD_NAME
from otto.tracing.settings import LangfuseSettings

PROBE_SECONDS = 1.0


def proxy_for_langfuse(project: LangfuseSettings) -> str | None:
    """The proxy that Otto's proxy rule picks for the project's host, or None to connect directly."""
    url = httpx2.URL(project.url)
    return proxy_for(url.scheme, url.host, url.port)


def client_for(project: LangfuseSettings) -> httpx2.Client:
    # Plain HTTP needn't wait for certificates to load. A redirect is never followed.
    verify = not project.url.lower().startswith("http://")
    return httpx2.Client(
        base_url=project.url,
        headers={"authorization": f"Basic {project.token}"},
        timeout=PROBE_SECONDS,
        transport=httpx2.HTTPTransport(verify=verify, proxy=proxy_for_langfuse(project)),
        follow_redirects=False,
    )


def find_server_problem(project: LangfuseSettings) -> str | None:
    """The cause and the fix, if there can be no tracing."""
    shown = one_line(re.sub(r"(^|(?<=//))[^/]*@", "", re.split(r"[?#]", project.url)[0]))
    fix = f"Check {project.url_variable}, or set LANGFUSE_TRACING_ENABLED=false."
    if not _is_valid(project.url):
        return f"{project.url_variable} is not an http:// or https:// URL. Set it to Langfuse's address."
    match _ask(project):
        case None:
            return f"Langfuse at {shown} didn't answer within a second. {fix}"
        case Exception() as error:
            return f"Langfuse can't be reached at {shown} ({one_line(str(error))}). {fix}"
        case httpx2.Response(status_code=401 | 403):
            return (
                f"Langfuse at {shown} refused the keys. Check LANGFUSE_PUBLIC_KEY and "
                f"LANGFUSE_SECRET_KEY, and that {project.url_variable} names their region."
            )
        case httpx2.Response(status_code=status) if status >= 500:
            return f"Langfuse at {shown} failed (HTTP {status}). {fix}"
        case httpx2.Response(status_code=status) as response:
            is_page = "html" in response.headers.get("content-type", "")
            if status != 429 and (is_page or not response.is_success):
                return f"There is no Langfuse API at {shown} (HTTP {status}). {fix}"
    return None


def _is_valid(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, ValueError):
        return False
    has_host = re.fullmatch(r"[\w.:-]+", url.host) is not None
    return url.scheme in ("http", "https") and has_host and 0 <= (url.port or 0) < 2**16


def _ask(project: LangfuseSettings) -> httpx2.Response | Exception | None:
    """A socket's timeout bounds neither a name look-up nor a trickle of bytes, but a thread's does."""
    answers: queue.SimpleQueue[httpx2.Response | Exception | None] = queue.SimpleQueue()
    client = client_for(project)

    def ask() -> None:
        try:
            with client, client.stream("GET", "api/public/projects") as response:
                answers.put(response)
        except Exception as error:
            answers.put(None if isinstance(error, httpx2.TimeoutException) else error)

    threading.Thread(target=ask, name=THREAD_NAME, daemon=True).start()
    try:
        return answers.get(timeout=PROBE_SECONDS)
    except queue.Empty:
        return None
