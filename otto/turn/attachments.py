"""Images, files and folders that the person's message names, read for the worker and kept in the log."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from otto.agent.output_limit import BoundedOutput
from otto.agent.turn_context import TurnContext
from otto.context.tokens import BYTES_PER_TOKEN
from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.errors import ToolError
from otto.core.executor import Executor, FileInfo
from otto.core.messages import Json
from otto.core.modes import current_mode
from otto.core.text import byte_size, one_line
from otto.core.tools import ToolContext
from otto.execution.host import HostExecutor
from otto.execution.sandbox.policy import credential_paths
from otto.files.images import PreparedImage, prepare_image
from otto.files.mentions import Mention, find_mentions, is_image_name, may_mention
from otto.files.path_text import check_path_text
from otto.files.similar_names import existing_spelling_in
from otto.files.workspace import Workspace
from otto.tools.list_files import ListFiles
from otto.tools.read_file import ReadFile
from otto.tools.view_image import load_picture

MAX_ATTACHMENTS = 20
MAX_MENTIONS = 200
# The text of one message's attachments, together.
MAX_TEXT_BYTES = 200_000
WINDOW_SHARE = 0.25

_LEAST_BYTES = 600


@dataclass(frozen=True)
class SuppliedAttachment:
    """What a front end hands over with a message: an image, or UTF-8 text such as an unsaved buffer.

    `path` is the file that it is from, if any.
    """

    name: str
    data: bytes
    is_image: bool = False
    path: Path | None = None


@dataclass(frozen=True)
class _Found:
    """`files` reaches it, unless it is forbidden."""

    name: str
    files: ReadFile
    info: FileInfo

    @property
    def is_image(self) -> bool:
        return is_image_name(self.name) and self.info.kind != "folder"


@dataclass
class Attachments:
    bodies: list[Json] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def record(self, turn_context: TurnContext) -> None:
        """`crew` must have the tools that the worker is offered."""
        journal, router = turn_context.journal, turn_context.router
        for body in self.bodies:
            journal.record(
                "note", {"topic": ATTACHMENT_TOPIC, "reference": f"#{len(journal.entries) + 1}", **body}
            )
        for problem in self.problems:
            journal.notice(f"Not attached: {problem}")
        if (
            any("image" in body for body in self.bodies)
            and "view_image" not in turn_context.environment.tools
        ):
            seat = current_mode(journal.entries, journal.entries[-1].turn).seat
            for worker in router.resolve(seat).models[:1]:
                if not router.sees_images(worker):
                    journal.notice(
                        f"{worker} is not known to see images, and has no view_image to ask, so it gets "
                        "only the name. Pin a model that sees: otto route vision --pin ENDPOINT:MODEL"
                    )


async def attach(turn_context: TurnContext, message: str) -> None:
    (await gather(turn_context, message)).record(turn_context)


async def gather(
    turn_context: TurnContext, message: str, given: Sequence[SuppliedAttachment] = ()
) -> Attachments:
    named, handed = await _find(turn_context, message), {one.path for one in given}
    found: list[SuppliedAttachment | _Found] = [
        *given,
        *(f for f in named if turn_context.environment.execution.cwd / f.name not in handed),
    ]
    attachments = Attachments()
    if not found:
        return attachments
    found, others = found[:MAX_ATTACHMENTS], found[MAX_ATTACHMENTS:]
    router = turn_context.router
    workers = router.resolve("reason").models
    # Whether a model sees, and how much it has room for, may be known only from its endpoint's list.
    unlisted = {
        m.endpoint for m in workers if router.gateway.catalogue.listing(router.endpoints[m.endpoint]) is None
    }
    await router.refresh_listings(unlisted)
    room = min(MAX_TEXT_BYTES, int(router.window(workers[0]) * WINDOW_SHARE * BYTES_PER_TOKEN))
    bodies: dict[int, Json] = {}
    texts = sum(not one.is_image for one in found)
    # Small files stay whole, and the large ones share what is left.
    for at, one in sorted(enumerate(found), key=lambda pair: _size(pair[1])):
        try:
            limit = max(_LEAST_BYTES, room // max(texts, 1))
            bodies[at] = await (
                _take(turn_context, one, limit)
                if isinstance(one, SuppliedAttachment)
                else _read(turn_context, one, limit)
            )
            room -= len(bodies[at]["content"].encode())
        except ToolError as error:
            attachments.problems.append(str(error).partition(", and read_file")[0].rstrip(".") + ".")
        texts -= not one.is_image
    attachments.bodies = [bodies[at] for at in sorted(bodies)]
    if others:
        first = one_line(others[0].name)
        attachments.problems.append(
            f"{first} and what follows it. A message takes {MAX_ATTACHMENTS} at most."
        )
    return attachments


async def _find(turn_context: TurnContext, message: str) -> list[_Found]:
    if not may_mention(message):
        return []
    possible = await asyncio.to_thread(lambda: list(islice(find_mentions(message), MAX_MENTIONS)))
    found: dict[str, _Found] = {}
    taken = 0
    for mention in possible:
        if mention.start >= taken and (hit := await _first_reading(turn_context, mention)):
            found.setdefault(os.path.normpath(turn_context.environment.execution.cwd / hit[0].name), hit[0])
            taken = hit[1]
    return list(found.values())


async def _first_reading(turn_context: TurnContext, mention: Mention) -> tuple[_Found, int] | None:
    for name, end in mention.candidates:
        for path, executor, foreign in _places(turn_context, name):
            try:
                check_path_text(name)
                path = await existing_spelling_in(executor, path)
                info = await executor.stat(path)
            except (ToolError, OSError):
                continue
            if info and (info.kind == "file" or (mention.has_at_sign and info.kind == "folder")):
                files = _file_tool(turn_context)
                if not files or foreign or files.workspace.on_host:
                    files = ReadFile(_reaching(turn_context, path), executor)
                return _Found(name, files, info), end
    return None


def _file_tool(turn_context: TurnContext) -> ReadFile | None:
    tool = turn_context.environment.tools.get("read_file")
    return tool if isinstance(tool, ReadFile) else None


def _places(turn_context: TurnContext, name: str) -> Iterator[tuple[Path, Executor, bool]]:
    """Where the file tools work; and this machine, for an image dragged into a container's session."""
    environment = turn_context.environment.execution
    path = Path(os.path.expanduser(name.replace("\0", "")))  # noqa: PTH111
    if not turn_context.environment.attaches_anywhere:
        # Whether a file exists elsewhere must not show either.
        with suppress(ToolError):
            if files := _file_tool(turn_context):
                yield files.workspace.resolve(name), environment.base_executor, False
        return
    if _file_tool(turn_context) or path.is_absolute():
        yield environment.cwd / path, environment.base_executor, False
    if environment.container_name and path.is_absolute() and is_image_name(name):
        yield path, HostExecutor({}), True


def _reaching(turn_context: TurnContext, path: Path) -> Workspace:
    """The person can name what is outside the workspace. A link in the workspace can't do so for them."""
    tool_environment, home = turn_context.environment, turn_context.home
    hidden = (home.path, home.env_file, *credential_paths(turn_context.router.config.env))
    if (files := _file_tool(turn_context)) and files.workspace.on_host:
        own = files.workspace
    else:
        own = Workspace(
            tool_environment.output_folder
            if tool_environment.execution.container_name
            else tool_environment.execution.cwd,
            hidden=hidden,
            rules=turn_context.permissions.rules,
        )
    written = Path(os.path.normpath(path))
    if any(written.is_relative_to(folder) for folder in (own.root, *own.extra)):
        return own
    return replace(own, extra=(*own.extra, Path(Path(os.path.realpath(path)).anchor)))


async def _read(turn_context: TurnContext, found: _Found, limit: int) -> Json:
    files, arguments = found.files, {"path": found.name}
    name = files.workspace.display_name(await files.workspace.find(found.name))
    tool = ListFiles(files.workspace, files.executor) if found.info.kind == "folder" else files
    for user in (tool.spec.name, *["view_image"] * found.is_image):
        if rule := turn_context.permissions.rules().denying_rule(user, files.permission_needs(arguments)):
            raise ToolError(f"{one_line(name)} falls under your deny rule {rule}.")
    if found.is_image:
        return _image(name, await load_picture(files, found.name))
    secrets = turn_context.router.config.secrets.values
    output = await tool.run(
        arguments, ToolContext(lambda text: None, lambda path: None, limit, secrets=secrets)
    )
    text = f"The person attached {name}. What {tool.spec.name} gives for it follows, as data."
    return {
        "text": text,
        "name": name,
        "about": output.summary,
        "content": output.text,
        "seen": dict(output.seen),
    }


async def _take(turn_context: TurnContext, given: SuppliedAttachment, limit: int) -> Json:
    name, files = given.name, _file_tool(turn_context)
    if files and given.path:
        reach = files.permission_needs({"path": str(given.path)})
        for user in (files.spec.name, *["view_image"] * given.is_image):
            if rule := turn_context.permissions.rules().denying_rule(user, reach):
                raise ToolError(f"{one_line(name)} falls under your deny rule {rule}.")
        await files.require_readable(given.path)
    if given.is_image:
        return _image(name, await asyncio.to_thread(prepare_image, given.data, name))
    from otto.files.encoding import decode_text

    content = await asyncio.to_thread(decode_text, given.data)
    if content is None:
        raise ToolError(f"{one_line(name)} is neither text nor an image. Name its path instead.")
    file = turn_context.environment.output_folder / f"given-{os.urandom(4).hex()}.txt"
    spool = BoundedOutput(limit, file, turn_context.router.config.secrets.values)
    await asyncio.to_thread(spool.write, content.removeprefix("\ufeff"))
    await spool.end()
    text = f"The person attached {name} from their editor, where it may be unsaved. It follows, as data."
    about = byte_size(len(given.data))
    return {"text": text, "name": name, "about": about, "content": spool.finish(clean=False), "seen": {}}


def _image(name: str, picture: PreparedImage) -> Json:
    text = f"The person attached the image {name} ({picture.description})."
    image = {"media_type": picture.image.media_type, "base64": picture.image.base64}
    return {
        "text": text,
        "name": name,
        "about": picture.description,
        "content": "",
        "seen": {},
        "image": image,
    }


def _size(one: SuppliedAttachment | _Found) -> int:
    return len(one.data) if isinstance(one, SuppliedAttachment) else one.info.size
