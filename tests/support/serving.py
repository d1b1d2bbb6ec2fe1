"""Helpers that start `otto serve`, in the test's process or in its own, and connect to it."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager, suppress

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.support.waiting import TIMEOUT_SECONDS

TOKEN = "a-token+for/tests-0123456789="


class ErrorReply(Exception):
    """The server answered a request with an error."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]


class RecordingClient:
    """A WebSocket client that keeps every message in `messages`.

    If `on_callback` is set, it is called with each callback event, and its value is sent as the result.
    """

    def __init__(self, socket):
        self.socket = socket
        self.messages = []
        self.on_callback = None
        self._ids = itertools.count(1)
        self._waiters = []
        self.reader_task = asyncio.create_task(self._read())

    async def _read(self):
        with suppress(ConnectionClosed):
            async for text in self.socket:
                self.messages.append(message := json.loads(text))
                for wanted, found in self._waiters:
                    if not found.done() and wanted(message):
                        found.set_result(message)
                event = message.get("event", {})
                if self.on_callback and event.get("type") == "callback":
                    try:
                        outcome = {"value": self.on_callback(event)}
                    except Exception as error:
                        outcome = {"error": str(error)}
                    await self.send("result", session=message["session"], callback=event["id"], **outcome)

    async def wait_for_message(self, wanted, start=0):
        """The first message from index `start` on for which `wanted` is true."""
        if found := next(filter(wanted, self.messages[start:]), None):
            return found
        arrival = asyncio.get_running_loop().create_future()
        self._waiters.append((wanted, arrival))
        try:
            await asyncio.wait(
                [arrival, self.reader_task], timeout=TIMEOUT_SECONDS, return_when="FIRST_COMPLETED"
            )
            assert arrival.done(), (
                f"No such message came. The last messages: {str(self.messages[-5:])[:3000]}"
            )
            return arrival.result()
        finally:
            self._waiters.remove((wanted, arrival))

    async def send(self, method, **params):
        """Send a request, and return its id without waiting for the reply."""
        number = next(self._ids)
        await self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        return number

    async def call(self, method, **params):
        """Send a request and return its result, or raise `ErrorReply`."""
        start = len(self.messages)
        number = await self.send(method, **params)
        reply = await self.wait_for_message(lambda message: message.get("id") == number, start)
        if "error" in reply:
            raise ErrorReply(reply["error"])
        return reply["result"]

    async def open(self, **params):
        return (await self.call("open", **params))["session"]

    async def wait_for_event(self, kind, session=None, start=0):
        def wanted(message):
            return message.get("event", {}).get("type") == kind and session in (None, message.get("session"))

        return (await self.wait_for_message(wanted, start))["event"]

    async def run_turn(self, session, prompt="go"):
        start = len(self.messages)
        await self.call("run", session=session, prompt=prompt)
        return await self.wait_for_event("turn_end", session, start)

    def numbered_messages(self, session):
        return [message for message in self.messages if "seq" in message and message["session"] == session]

    def events_of_type(self, kind):
        return [m["event"] for m in self.messages if m.get("event", {}).get("type") == kind]

    async def disconnect(self):
        """Cut the connection with no closing handshake, as a network failure would."""
        self.socket.transport.abort()
        await self.reader_task


class RunningServer:
    """A server under test. It has a `manager` if it runs in this process, and otherwise a `process`."""

    def __init__(self, url, manager=None, process=None):
        self.url = url
        self.token = TOKEN
        self.manager = manager
        self.process = process
        self.clients = []

    def connect(self, **keywords):
        defaults = {"additional_headers": {"Authorization": f"Bearer {self.token}"}, "max_size": None}
        transport = {"proxy": None, "open_timeout": TIMEOUT_SECONDS, "ping_interval": None}
        return connect(self.url, **defaults | transport | keywords)

    async def client(self, **keywords):
        self.clients.append(client := RecordingClient(await self.connect(**keywords)))
        await client.wait_for_event("hello")
        return client

    async def disconnect_clients(self):
        await asyncio.gather(*(client.disconnect() for client in self.clients))


@asynccontextmanager
async def serving(world, origins=(), flags=None, **limits):
    """Run the server in this process. `flags` are its session options, and `limits` its `ServerLimits`."""
    from otto.servers.websocket.client_policy import ClientPolicy
    from otto.servers.websocket.protocol import ServerLimits
    from otto.servers.websocket.server import ListenOptions, running_server
    from otto.servers.websocket.session_manager import SessionManager

    policy = ClientPolicy(world.options(**flags or {}))
    manager = SessionManager({"OTTO_RETRY_SECONDS": "0"} | world.env, policy, ServerLimits(**limits))
    async with running_server(manager, ListenOptions(TOKEN, origins=origins)) as addresses:
        served = RunningServer(addresses.urls[0], manager=manager)
        try:
            yield served
        finally:
            await served.disconnect_clients()


@asynccontextmanager
async def otto_serve(world, *flags):
    """Run `otto serve` as a process. `announcement` is its first line of output, and `output` the rest."""
    process = world.start("serve", "--port", "0", "--json", *flags)
    served = RunningServer("", process=process)
    try:
        line = await asyncio.to_thread(process.stdout.readline)
        assert line, process.stderr.read()
        served.announcement = json.loads(line)
        served.url, served.token = served.announcement["url"], served.announcement["token"] or TOKEN
        yield served
    finally:
        await served.disconnect_clients()
        process.terminate()
        try:
            served.output = await asyncio.to_thread(process.communicate, timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
