"""`otto serve`, in this process or in its own, and a client that keeps all it hears."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager, suppress

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.support.waiting import TIMEOUT_SECONDS

TOKEN = "a-token+for/tests-0123456789="


class Refused(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]


class Client:
    """`carry_out(callback)`, when set, gives the value for each callback."""

    def __init__(self, socket):
        self.socket, self.messages, self.carry_out = socket, [], None
        self._ids, self._waiters = itertools.count(1), []
        self.reading = asyncio.create_task(self._read())

    async def _read(self):
        with suppress(ConnectionClosed):
            async for text in self.socket:
                self.messages.append(message := json.loads(text))
                for wanted, found in self._waiters:
                    if not found.done() and wanted(message):
                        found.set_result(message)
                if self.carry_out and (event := message.get("event", {})).get("type") == "callback":
                    try:
                        outcome = {"value": self.carry_out(event)}
                    except Exception as error:
                        outcome = {"error": str(error)}
                    await self.send("result", session=message["session"], callback=event["id"], **outcome)

    async def heard(self, wanted, start=0):
        if found := next(filter(wanted, self.messages[start:]), None):
            return found
        self._waiters.append(waiter := (wanted, asyncio.get_running_loop().create_future()))
        try:
            await asyncio.wait(
                [waiter[1], self.reading], timeout=TIMEOUT_SECONDS, return_when="FIRST_COMPLETED"
            )
            assert waiter[1].done(), f"It never came. The last messages: {str(self.messages[-5:])[:3000]}"
            return waiter[1].result()
        finally:
            self._waiters.remove(waiter)

    async def send(self, method, **params):
        number = next(self._ids)
        await self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        return number

    async def ask(self, method, **params):
        start, number = len(self.messages), await self.send(method, **params)
        reply = await self.heard(lambda message: message.get("id") == number, start)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    async def open(self, **params):
        return (await self.ask("open", **params))["session"]

    async def event(self, kind, session=None, start=0):
        def wanted(message):
            return message.get("event", {}).get("type") == kind and session in (None, message.get("session"))

        return (await self.heard(wanted, start))["event"]

    async def turn(self, session, prompt="go"):
        start = len(self.messages)
        await self.ask("run", session=session, prompt=prompt)
        return await self.event("turn_end", session, start)

    def numbered(self, session):
        return [message for message in self.messages if "seq" in message and message["session"] == session]

    def of(self, kind):
        return [m["event"] for m in self.messages if m.get("event", {}).get("type") == kind]

    async def drop(self):
        self.socket.transport.abort()
        await self.reading


class Served:
    def __init__(self, url, token=TOKEN, **parts):
        self.url, self.token, self.clients = url, token, []
        vars(self).update(parts)

    def connect(self, **keywords):
        usual = {"additional_headers": {"Authorization": f"Bearer {self.token}"}, "max_size": None}
        patient = {"proxy": None, "open_timeout": TIMEOUT_SECONDS, "ping_interval": None}
        return connect(self.url, **usual | patient | keywords)

    async def client(self, **keywords):
        self.clients.append(client := Client(await self.connect(**keywords)))
        await client.event("hello")
        return client

    async def hang_up(self):
        await asyncio.gather(*(client.drop() for client in self.clients))


@asynccontextmanager
async def serving(world, origins=(), flags=None, **limits):
    from otto.servers.websocket.client_policy import ClientPolicy
    from otto.servers.websocket.protocol import ServerLimits
    from otto.servers.websocket.server import ListenOptions, running_server
    from otto.servers.websocket.session_manager import SessionManager

    bounds = ClientPolicy(world.options(**flags or {}))
    hub = SessionManager({"OTTO_RETRY_SECONDS": "0"} | world.env, bounds, ServerLimits(**limits))
    async with running_server(hub, ListenOptions(TOKEN, origins=origins)) as where:
        served = Served(where.urls[0], hub=hub)
        try:
            yield served
        finally:
            await served.hang_up()


@asynccontextmanager
async def otto_serve(world, *flags):
    process = world.start("serve", "--port", "0", "--json", *flags)
    served = Served("", process=process)
    try:
        line = await asyncio.to_thread(process.stdout.readline)
        assert line, process.stderr.read()
        served.said = json.loads(line)
        served.url, served.token = served.said["url"], served.said["token"] or TOKEN
        yield served
    finally:
        await served.hang_up()
        process.terminate()
        try:
            served.output = await asyncio.to_thread(process.communicate, timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
