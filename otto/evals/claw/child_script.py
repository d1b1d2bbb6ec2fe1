"""A script that runs Claw-Eval's own code: it checks the imports, runs a mock service, or grades a trace.

It runs in the Python that has Claw-Eval's dependencies, so it must not import Otto. It exchanges lines of
JSON with Otto, and the first line that it reads, called the job, says which of those three things to do. When
its stdin closes, it ends itself and every process that it started.
"""

import inspect
import json
import os
import queue
import runpy
import signal
import socket
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Send = Callable[[Any], None]
Receive = Callable[[], Any]

_GRADING_MODULES = ("graders.registry", "graders.llm_judge", "models.scoring", "models.task", "trace.reader")


def check(job: Any, send: Send, receive: Receive) -> None:
    """Import everything that grading needs, and send an empty message if that works."""
    for name in _GRADING_MODULES:
        import_module(f"claw_eval.{name}")
    send({})


def serve(job: Any, send: Send, receive: Receive) -> None:
    """Run a mock service, and send the port that it gets.

    Claw-Eval's services listen on every network interface, so `bind` is replaced to keep them on loopback.
    """
    real_bind = socket.socket.bind

    def bind_to_loopback(self: socket.socket, address: Any) -> None:
        if self.family not in (socket.AF_INET, socket.AF_INET6):
            real_bind(self, address)
        elif self.family == socket.AF_INET6:
            real_bind(self, ("::1", address[1]))
        elif address[1] != job["port"]:
            real_bind(self, ("127.0.0.1", address[1]))
        else:
            # With SO_REUSEADDR, binding can succeed on a port that another program already has.
            self.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
            try:
                real_bind(self, ("127.0.0.1", job["port"]))
            except OSError:
                real_bind(self, ("127.0.0.1", 0))
            self.listen()
            send({"port": self.getsockname()[1]})

    socket.socket.bind = bind_to_loopback  # type: ignore[method-assign,assignment]
    sys.argv = job["script"]
    script = Path(sys.argv[0]).absolute()
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")


def grade(job: Any, send: Send, receive: Receive) -> None:
    """Score a trace, which is the record of one trial, with the task's grader, and send the scores.

    The grader's requests to a model are sent to Otto, which makes them.
    """
    registry, judging, scoring, tasks, reader = (
        import_module(f"claw_eval.{name}") for name in _GRADING_MODULES
    )
    one_at_a_time = threading.Lock()

    def ask_through_otto(**request: Any) -> Any:
        with one_at_a_time:
            send({"ask": request["messages"], "temperature": request.get("temperature")})
            return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=receive()))])

    # The judge keeps its own prompts and parsing. Only its OpenAI client is replaced, so it needs no API key.
    judge = judging.LLMJudge(model_id=job["judge"], api_key="unused")
    judge.client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=ask_through_otto)))

    folder = Path(job["folder"])
    task = tasks.TaskDefinition.from_yaml(folder / "task.yaml")
    _, messages, dispatches, media, _, audits = reader.load_trace(job["trace"])
    grader = registry.get_grader(task.task_id, tasks_dir=folder.parent, task_dir=folder)
    keywords = {"audit_data": audits, "judge": judge}
    if "media_events" in inspect.signature(grader.grade).parameters:
        keywords["media_events"] = media
    scores = grader.grade(messages, dispatches, task, **keywords)
    task_score = scoring.compute_task_score(scores)
    passed = bool(scoring.is_pass(task_score))
    send({"scores": scores.model_dump(), "task_score": task_score, "passed": passed})


def main() -> None:
    # The real stdout and stdin are kept for messages. Claw-Eval's code prints to stderr, and reads nothing.
    to_otto = os.fdopen(os.dup(1), "w", buffering=1)
    from_otto = os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    received: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def send(message: Any) -> None:
        print(json.dumps(message), file=to_otto)

    def read_until_closed() -> None:
        for line in from_otto:
            received.put(json.loads(line))
        _exit_with_children()

    threading.Thread(target=read_until_closed, daemon=True).start()
    job = received.get()
    try:
        os.chdir(job["checkout"])
        sys.path.insert(0, str(Path("src").absolute()))
        run_job = {"check": check, "serve": serve, "grade": grade}[job["do"]]
        run_job(job, send, received.get)
    except BaseException as error:
        send({"error": f"{type(error).__name__}: {error}"})
    _exit_with_children()


def _exit_with_children() -> None:
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    main()
