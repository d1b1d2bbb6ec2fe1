"""`Tool`, which lets a host program offer one of its own functions to the model."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

from otto.core.errors import ConfigError, ToolError
from otto.core.messages import Json
from otto.core.text import one_line

if TYPE_CHECKING:
    from otto.tools.hosted import HostedTool

# A function that returns the host's event loop, or None if the turn was not started from an event loop.
HostLoopGetter = Callable[[], asyncio.AbstractEventLoop | None]

_MAX_ERROR_CHARS = 2000


@dataclass(frozen=True)
class Tool:
    """A function of the host's that the model can call.

    `function` gets the arguments by name, and returns text or JSON. It may be async. `name`, `description`
    and `parameters` default to the function's name, docstring and annotations. `guidance` is added to the
    system prompt. `target` names the argument that says what a call acts on.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    effect: Literal["read", "workspace", "irreversible"] = "irreversible"
    name: str | None = None
    description: str | None = None
    parameters: Mapping[str, Any] | None = None
    guidance: str = ""
    target: str | None = None


def to_hosted_tool(given: Tool | Callable[..., Any], get_host_loop: HostLoopGetter) -> "HostedTool":
    """Wrap a host's function, or its `Tool`, as a tool that the agent can run."""
    from otto.core.models import ToolSpec
    from otto.tools.hosted import HostedTool

    tool = given if isinstance(given, Tool) else Tool(given)
    if not callable(tool.function):
        raise ConfigError(f"A tool must be a function or a Tool, not {type(tool.function).__name__}.")
    name = tool.name or getattr(tool.function, "__name__", "")
    parameters: Json
    if tool.parameters:
        function, parameters = tool.function, dict(tool.parameters)
    else:
        function, parameters = _from_annotations(tool, name)
    description = tool.description
    if description is None:
        description = inspect.getdoc(tool.function) or ""

    async def call(arguments: Json) -> object:
        result = await _run_in_daemon_thread(lambda: function(**arguments))
        if inspect.isawaitable(result):
            loop = get_host_loop() or asyncio.get_running_loop()
            result = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_await_result(result), loop))
        return _to_json_value(result)

    return HostedTool(ToolSpec(name, description, parameters), call, tool.effect, tool.guidance, tool.target)


def _from_annotations(tool: Tool, name: str) -> tuple[Callable[..., Any], Json]:
    """Return a wrapper of the tool's function, and the JSON schema of its parameters.

    The wrapper converts JSON arguments to the types in the function's annotations.
    """
    import pydantic

    try:
        wrapper = pydantic.validate_call(tool.function)
        schema = pydantic.TypeAdapter[Any](cast(Any, tool.function)).json_schema()
    except (pydantic.PydanticUserError, NameError, TypeError) as error:
        cause = one_line(str(error).partition("\n")[0])
        raise ConfigError(f"No schema can be made for {name} ({cause}). Give it `parameters`.") from None
    for field in schema.get("properties", {}).values():
        field.pop("title", None)
    return wrapper, schema


def _run_in_daemon_thread(function: Callable[[], object]) -> "asyncio.Future[object]":
    """Run the function on a new thread, which neither a cancelled turn nor an exiting process waits for."""
    future: Future[object] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(_to_tool_error(error))

    threading.Thread(target=run, name="otto-host-tool", daemon=True).start()
    return asyncio.wrap_future(future)


async def _await_result(result: Awaitable[object]) -> object:
    """Await an async tool. Anything that it raises becomes a `ToolError`, unless Otto cancelled it."""
    try:
        return await result
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise _to_tool_error(error) from None


def _to_tool_error(error: BaseException) -> ToolError:
    """The error to show the model. Any exception other than a `ToolError` is also logged for the host."""
    if isinstance(error, ToolError):
        return error
    import logging

    logging.getLogger("otto").warning("A tool raised an exception.", exc_info=error)
    return ToolError(f"{type(error).__name__}: {str(error)[:_MAX_ERROR_CHARS]}")


def _to_json_value(result: object) -> object:
    if result is None or isinstance(result, str):
        return result
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(result, fallback=str)
    except ValueError as error:
        raise ToolError(f"The tool ran, but its result is not JSON: {one_line(str(error))}") from None
