"""A host's function as a tool."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

from otto.core.errors import ConfigError, ToolError
from otto.core.messages import Json
from otto.core.text import one_line

if TYPE_CHECKING:
    from otto.tools.hosted import HostedTool

HostLoop = Callable[[], asyncio.AbstractEventLoop | None]


@dataclass(frozen=True)
class Tool:
    """`function` gets the arguments by name, and returns text or JSON. It may be async.

    The name, description and `parameters` default to the function's name, docstring and annotations.
    `guidance` joins the system prompt. `target` names the argument that says what a call acts on.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    effect: Literal["read", "workspace", "irreversible"] = "irreversible"
    name: str | None = None
    description: str | None = None
    parameters: Mapping[str, Any] | None = None
    guidance: str = ""
    target: str | None = None


def to_hosted_tool(given: Tool | Callable[..., Any], loop: HostLoop) -> "HostedTool":
    from otto.core.models import ToolSpec
    from otto.tools.hosted import HostedTool

    tool = given if isinstance(given, Tool) else Tool(given)
    if not callable(tool.function):
        raise ConfigError(f"A tool must be a function or a Tool, not {type(tool.function).__name__}.")
    name = tool.name or getattr(tool.function, "__name__", "")
    function, parameters = (tool.function, dict(tool.parameters)) if tool.parameters else _typed(tool, name)
    description = inspect.getdoc(tool.function) or "" if tool.description is None else tool.description

    async def call(arguments: Json) -> object:
        result = await _in_thread(lambda: function(**arguments))
        if inspect.isawaitable(result):
            job = asyncio.run_coroutine_threadsafe(_awaited(result), loop() or asyncio.get_running_loop())
            result = await asyncio.wrap_future(job)
        return _plain(result)

    return HostedTool(ToolSpec(name, description, parameters), call, tool.effect, tool.guidance, tool.target)


def _typed(tool: Tool, name: str) -> tuple[Callable[..., Any], Json]:
    """The function that makes its own types of JSON, and its schema."""
    import pydantic

    try:
        checked = pydantic.validate_call(tool.function)
        schema = pydantic.TypeAdapter[Any](cast(Any, tool.function)).json_schema()
    except (pydantic.PydanticUserError, NameError, TypeError) as error:
        cause = one_line(str(error).partition("\n")[0])
        raise ConfigError(f"No schema can be made for {name} ({cause}). Give it `parameters`.") from None
    for field in schema.get("properties", {}).values():
        field.pop("title", None)
    return checked, schema


def _in_thread(function: Callable[[], object]) -> "asyncio.Future[object]":
    """A thread of its own, which a stopped turn and a closing process both leave behind."""
    future: Future[object] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(_failure(error))

    threading.Thread(target=run, name="otto-host-tool", daemon=True).start()
    return asyncio.wrap_future(future)


async def _awaited(result: Any) -> object:
    try:
        return await result
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise _failure(error) from None


def _failure(error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    import logging

    logging.getLogger("otto").warning("A tool raised an exception.", exc_info=error)
    return ToolError(f"{type(error).__name__}: {str(error)[:2000]}")


def _plain(result: object) -> object:
    if result is None or isinstance(result, str):
        return result
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(result, fallback=str)
    except ValueError as error:
        raise ToolError(f"The tool ran, but its result is not JSON: {one_line(str(error))}") from None
