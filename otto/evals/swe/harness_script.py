"""A script for the Python that has `swebench`, which need not have Otto.

It takes a job's file, and writes `answer.json` beside it.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_API_SECONDS = 1800


def load(job: Any, stack: ExitStack) -> Any:
    if Path(job["source"]).is_file():
        with Path(job["source"]).open("rb") as file:
            return import_module("pyarrow.parquet").ParquetFile(file).read().to_pylist()
    return import_module("swebench.harness.utils").load_swebench_dataset(job["source"], job["split"])


def grade(job: Any, stack: ExitStack) -> Any:
    harness: Any = import_module("swebench.harness.run_evaluation")
    docker = import_module("docker")
    if job["podman"]:
        client = docker.DockerClient(_serve(job["podman"], stack), timeout=_API_SECONDS)
    else:
        client = docker.from_env(timeout=_API_SECONDS)
    done, creating = threading.Event(), threading.Lock()

    def create(**options: Any) -> Any:
        # It asks for SYS_ADMIN for the sake of browsers, and this container runs a model's code.
        options |= {"name": job["container"], "cap_add": None}
        with creating:
            made = client.containers.create(**options, **({"network_mode": "none"} if job["offline"] else {}))
            stack.callback(_remove, made)
        return made

    def work() -> None:
        try:
            containers = SimpleNamespace(get=client.containers.get, create=create)
            harness.run_instance(
                spec,
                prediction,
                SimpleNamespace(images=client.images, containers=containers),
                job["container"],
                job["seconds"],
                skip_patch=not prediction["model_patch"],
            )
        finally:
            done.set()

    def watch() -> None:
        os.read(0, 1)
        done.set()

    # Its own needs the docker command, and waits 15 seconds for each container.
    harness.cleanup_container = lambda *_: None
    spec = harness.make_test_spec(job["instance"])
    (prediction,) = harness.get_predictions_from_file("predictions.jsonl", "", "")
    for target in (watch, work):
        threading.Thread(target=target, daemon=True).start()
    done.wait()
    # Held for good, so that no container is made after the last was removed.
    creating.acquire()
    logs = harness.RUN_EVALUATION_LOG_DIR.glob("*/*/*/*")
    return {file.name: file.read_text("utf-8", "replace") for file in logs}


def _serve(podman: str, stack: ExitStack) -> str:
    """Podman's Docker API, in a folder that only this user can enter. A socket's path must be short."""
    if sys.platform != "linux":
        raise RuntimeError("Only Podman on Linux has this service. Set DOCKER_HOST.")
    path = stack.enter_context(tempfile.TemporaryDirectory(prefix="otto-", dir="/tmp")) + "/api"
    argv = [podman, "system", "service", "--time=0", f"unix://{path}"]
    service = stack.enter_context(subprocess.Popen(argv, stdin=subprocess.DEVNULL))
    stack.callback(service.kill)
    deadline = time.monotonic() + 120
    while service.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if not probe.connect_ex(path):
                return f"unix://{path}"
        time.sleep(0.05)
    raise RuntimeError("`podman system service` did not start. Run it yourself to see why.")


def _remove(container: Any) -> None:
    # Podman's forced removal first waits for a polite stop.
    with suppress(OSError):
        container.kill()
    with suppress(OSError):
        container.remove(force=True, v=True)


def main() -> None:
    file = Path(sys.argv[1])
    job = json.loads(file.read_bytes())
    os.chdir(file.parent)
    try:
        with ExitStack() as stack:
            answer = {"result": {"load": load, "grade": grade}[job["do"]](job, stack)}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    with suppress(OSError):
        Path("answer.json").write_text(json.dumps(answer, default=str))
    # A thread of the harness may still be waiting on its container.
    os._exit(0)


if __name__ == "__main__":
    main()
