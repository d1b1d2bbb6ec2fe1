"""An example client for `otto serve`. It runs one turn, offers a tool, and reconnects if it has to.

OTTO_SERVE_TOKEN=... python examples/serve_client.py ws://127.0.0.1:8765 "What time is it?"
"""

import json
import os
import sys
import time
from datetime import datetime

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

TOOLS = [{"name": "local_time", "description": "The date and time on the user's clock.", "effect": "read"}]


class TurnClient:
    """Runs one turn, and remembers enough to continue it on a new connection."""

    def __init__(self, prompt):
        self.prompt = prompt
        self.socket = None
        self.session = None
        # Which numbering the session's events have, and the number of the last one received.
        self.stream = None
        self.seq = 0
        # The reply to each callback or question, by its id.
        self.replies = {}

    def send(self, method, **params):
        """Send a request. The method's name is its id, as no two replies need telling apart."""
        if self.session:
            params["session"] = self.session
        self.socket.send(json.dumps({"id": method, "method": method, "params": params}))

    def run_on(self, socket):
        """Start or continue the turn. Return its last event, or None if the connection closes first."""
        self.socket = socket
        if self.session:
            self.send("attach", stream=self.stream, after=self.seq)
        else:
            self.send("open", tools=TOOLS, profile="minimal")
        for message in map(json.loads, socket):
            if "error" in message:
                sys.exit(message["error"]["message"])
            elif message.get("id") in ("open", "attach"):
                self.apply_state(message["result"], missed_events=message["result"].get("complete") is False)
            elif event := message.get("event"):
                self.seq = message.get("seq", self.seq)
                if event["type"] in ("turn_end", "turn_refused"):
                    return event
                self.handle_event(event)
        return None

    def apply_state(self, state, missed_events):
        """Continue from the session's state, as `open`, `attach` and a `gap` event give it."""
        self.session, self.stream, self.seq = state["session"], state["stream"], state["seq"]
        if state["turn"] == "idle" and missed_events:
            sys.exit(f"The turn ended while this client was away. It is in session {self.session}.")
        if state["turn"] == "idle" and state["entry"] == 0:
            self.send("run", prompt=self.prompt)
        for event in state["open"]:
            self.handle_event(event)

    def handle_event(self, event):
        kind = event["type"]
        if kind == "gap":
            self.apply_state(event, missed_events=True)
        elif kind in ("callback", "question_request", "approval_request"):
            # A request comes again if its reply was lost. Repeat the reply, but not the work.
            if event["id"] not in self.replies:
                self.replies[event["id"]] = make_reply(event)
            self.send(**self.replies[event["id"]])


def make_reply(event):
    """Run the tool, or ask the user, and return the request that carries the answer."""
    if event["type"] == "callback":
        return {"method": "result", "callback": event["id"], "value": datetime.now().astimezone().isoformat()}
    question = event.get("question") or f"Allow {event['name']} {event['target']}? (yes or no)"
    return {"method": "answer", "request": event["id"], "answer": input(f"{question} ")}


def main(url, prompt):
    """Run the turn, with up to five attempts to connect. Return an exit code or an error message."""
    turn = TurnClient(prompt)
    token = os.environ.get("OTTO_SERVE_TOKEN", "").strip()
    headers = {"Authorization": f"Bearer {token}"}
    for attempt in range(5):
        time.sleep(attempt)
        try:
            with connect(url, additional_headers=headers, subprotocols=["otto.v1"], max_size=None) as socket:
                if end := turn.run_on(socket):
                    turn.send("close")
                    print(end.get("text") or end.get("message") or end.get("error") or end["status"])
                    return 0 if end.get("status") in ("answered", "verified", "checked") else 1
        except InvalidStatus as refusal:
            return f"The server said {refusal.response.status_code}. Check the URL and OTTO_SERVE_TOKEN."
        except (ConnectionClosed, OSError) as error:
            print(f"No connection: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
