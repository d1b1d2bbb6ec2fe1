"""A stand-in for an editor: the SDK's own client, driving a real `otto acp` process."""

import asyncio
from contextlib import asynccontextmanager

from acp import connect_to_agent, schema

from tests.support.waiting import TIMEOUT_SECONDS, until


class Editor:
    """Records what Otto sends, and answers what it asks.

    Each item of `choices` answers one permission request. It is an option's id, or an async function for one.
    """

    def __init__(self, world):
        self.world = world
        self.agent = None
        self.process = None
        # What Otto has sent: session updates, permission requests and forms.
        self.notes = []
        self.asked = []
        self.forms = []
        # What the test wants answered: to permission requests, and to forms.
        self.choices = []
        self.replies = []

    async def session_update(self, session_id, update, **_):
        self.notes.append((session_id, update))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        choice = self.choices.pop(0)
        if callable(choice):
            choice = await choice()
        outcome = {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}
        return schema.RequestPermissionResponse.model_validate({"outcome": outcome})

    async def create_elicitation(self, message, mode, **_):
        self.forms.append((message, mode))
        return self.replies.pop(0)

    async def new(self, folder=None, mode="full", **more):
        made = await self.agent.new_session(cwd=str(folder or self.world.workspace), **more)
        await self.agent.set_session_mode(session_id=made.session_id, mode_id=mode)
        self.session = made.session_id
        return made.session_id

    async def say(self, *blocks, session=None):
        """Send a prompt. Earlier updates are forgotten first, unless a session is named."""
        if not session:
            self.notes.clear()
        prompt = [schema.TextContentBlock(type="text", text=b) if isinstance(b, str) else b for b in blocks]
        try:
            return await self.agent.prompt(session_id=session or self.session, prompt=prompt)
        finally:
            await self.caught_up()

    async def caught_up(self):
        """Let the last updates arrive. The SDK hands each one to a task of its own."""
        await asyncio.sleep(0)

    async def shows(self, text):
        await until(lambda: text in repr(self.notes), lambda: repr(self.notes))

    def of(self, kind, session=None):
        return [note for name, note in self.notes if note.session_update == kind and session in (None, name)]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(chunk.content.text for chunk in self.of(kind, session))

    def calls(self):
        """Each tool call with its updates applied, as the editor would now draw it."""
        calls = {call.tool_call_id: call.model_dump(exclude_none=True) for call in self.of("tool_call")}
        for update in self.of("tool_call_update"):
            calls[update.tool_call_id] |= update.model_dump(exclude_none=True)
        return list(calls.values())

    def plans(self):
        return [[(entry.content, entry.status) for entry in plan.entries] for plan in self.of("plan")]


@asynccontextmanager
async def start_acp_process(world, *flags):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    env = {"OTTO_RETRY_SECONDS": "0"} | world.env
    process = await asyncio.create_subprocess_exec(
        *world.command(*flags, "acp"), env=env, cwd=world.home.parent, limit=2**24, **pipes
    )
    errors = asyncio.create_task(process.stderr.read())
    try:
        yield process
        process.stdin.close()
        assert await asyncio.wait_for(process.wait(), TIMEOUT_SECONDS) == 0
        assert b"Traceback" not in await errors, errors.result().decode()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


@asynccontextmanager
async def open_editor(world, *flags, **capabilities):
    editor = Editor(world)
    async with start_acp_process(world, *flags) as process:
        editor.process = process
        editor.agent = connect_to_agent(editor, process.stdin, process.stdout, use_unstable_protocol=True)
        try:
            can = schema.ClientCapabilities.model_validate(capabilities)
            editor.greeting = await editor.agent.initialize(protocol_version=1, client_capabilities=can)
            yield editor
        finally:
            await editor.agent.close()
