"""Runs in the Python that has Claw-Eval's dependencies, so it imports nothing of Otto's.

It speaks in lines of JSON, the first of which is its job. When stdin closes, it ends with all it started.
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

Say = Callable[[Any], None]
Hear = Callable[[], Any]

_MODULES = ("graders.registry", "graders.llm_judge", "models.scoring", "models.task", "trace.reader")


def check(job: Any, say: Say, hear: Hear) -> None:
    for name in _MODULES:
        import_module(f"claw_eval.{name}")
    say({})


def serve(job: Any, say: Say, hear: Hear) -> None:
    """Their services bind every interface. Here they get the loopback, and say which port they hold."""
    bind = socket.socket.bind

    def on_loopback(self: socket.socket, address: Any) -> None:
        if self.family not in (socket.AF_INET, socket.AF_INET6):
            return bind(self, address)
        host = "127.0.0.1" if self.family == socket.AF_INET else "::1"
        if address[1] != job["port"] or host == "::1":
            return bind(self, (host, address[1]))
        # With it, a bind can succeed on a port that another program has.
        self.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        try:
            bind(self, (host, job["port"]))
        except OSError:
            bind(self, (host, 0))
        self.listen()
        return say({"port": self.getsockname()[1]})

    socket.socket.bind = on_loopback  # type: ignore[method-assign,assignment]
    sys.argv = job["script"]
    script = Path(sys.argv[0]).absolute()
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")


def grade(job: Any, say: Say, hear: Hear) -> None:
    registry, judging, scoring, tasks, reader = (import_module(f"claw_eval.{name}") for name in _MODULES)
    turn = threading.Lock()

    def create(**request: Any) -> Any:
        with turn:
            say({"ask": request["messages"], "temperature": request.get("temperature")})
            return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=hear()))])

    # Their judge keeps its prompts and its parsing, and Otto makes its requests, so no key comes here.
    judge = judging.LLMJudge(model_id=job["judge"], api_key="unused")
    judge.client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))

    folder = Path(job["folder"])
    task = tasks.TaskDefinition.from_yaml(folder / "task.yaml")
    _, messages, dispatches, media, _, audits = reader.load_trace(job["trace"])
    grader = registry.get_grader(task.task_id, tasks_dir=folder.parent, task_dir=folder)
    more = {"media_events": media} if "media_events" in inspect.signature(grader.grade).parameters else {}
    scores = grader.grade(messages, dispatches, task, audit_data=audits, judge=judge, **more)
    score = scoring.compute_task_score(scores)
    say({"scores": scores.model_dump(), "task_score": score, "passed": bool(scoring.is_pass(score))})


def main() -> None:
    # What their code prints goes to stderr, and it can't read what is meant for this.
    ours, theirs = os.fdopen(os.dup(1), "w", buffering=1), os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    heard: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for line in theirs:
            heard.put(json.loads(line))
        _end()

    threading.Thread(target=listen, daemon=True).start()
    job = heard.get()
    try:
        os.chdir(job["checkout"])
        sys.path.insert(0, str(Path("src").absolute()))
        work = {"check": check, "serve": serve, "grade": grade}[job["do"]]
        work(job, lambda value: print(json.dumps(value), file=ours), heard.get)
    except BaseException as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}), file=ours)
    _end()


def _end() -> None:
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    main()
