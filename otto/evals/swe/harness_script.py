"""A script that calls the official `swebench` package, to load a data set or to test a patch.

That package's test runner is called the harness. This script runs in the Python that has `swebench`, which
may not have Otto, so it must not import Otto. Its argument is a JSON file that describes the job, and it
writes `answer.json` beside that file.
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

_API_TIMEOUT_SECONDS = 1800
_SERVICE_START_SECONDS = 120


def load(job: Any) -> Any:
    """Return the records of a Parquet file, a saved data set or a data set on Hugging Face."""
    if Path(job["source"]).is_file():
        with Path(job["source"]).open("rb") as file:
            return import_module("pyarrow.parquet").ParquetFile(file).read().to_pylist()
    return import_module("swebench.harness.utils").load_swebench_dataset(job["source"], job["split"])


def grade(job: Any, cleanup: ExitStack) -> Any:
    """Test the patch in `predictions.jsonl`, and return the harness's logs. Stop early if stdin closes."""
    harness: Any = import_module("swebench.harness.run_evaluation")
    docker = import_module("docker")
    if job["podman"]:
        client = docker.DockerClient(_start_podman_api(job["podman"], cleanup), timeout=_API_TIMEOUT_SECONDS)
    else:
        client = docker.from_env(timeout=_API_TIMEOUT_SECONDS)
    # The harness's own clean-up needs the docker command, and waits 15 seconds for each container.
    harness.cleanup_container = lambda *_: None
    test_spec = harness.make_test_spec(job["instance"])
    # The harness counts only the results between two markers. Those go to stderr and the results to stdout,
    # and a container engine keeps no order between two pipes. Tracing is off while they are joined, or that
    # command's own trace would go to the second pipe.
    test_spec.eval_script_list.insert(0, "{ set +x; } 2>/dev/null; exec 2>&1; set -x")
    (prediction,) = harness.get_predictions_from_file("predictions.jsonl", "", "")
    finished = threading.Event()
    creating = threading.Lock()

    def create_container(**options: Any) -> Any:
        # The harness asks for SYS_ADMIN so that browsers work. That capability is removed, because this
        # container runs code that a model wrote.
        options |= {"name": job["container"], "cap_add": None}
        if job["offline"]:
            options["network_mode"] = "none"
        with creating:
            container = client.containers.create(**options)
            cleanup.callback(_remove_container, container)
        return container

    def run_tests() -> None:
        try:
            containers = SimpleNamespace(get=client.containers.get, create=create_container)
            restricted_client = SimpleNamespace(images=client.images, containers=containers)
            harness.run_instance(
                test_spec,
                prediction,
                restricted_client,
                job["container"],
                job["seconds"],
                skip_patch=not prediction["model_patch"],
            )
        finally:
            finished.set()

    def wait_for_stdin_to_close() -> None:
        os.read(0, 1)
        finished.set()

    threading.Thread(target=wait_for_stdin_to_close, daemon=True).start()
    threading.Thread(target=run_tests, daemon=True).start()
    finished.wait()
    # The lock is never released, so that the harness can't create a container after the clean-up.
    creating.acquire()
    log_files = harness.RUN_EVALUATION_LOG_DIR.glob("*/*/*/*")
    return {file.name: file.read_text("utf-8", "replace") for file in log_files}


def _start_podman_api(podman: str, cleanup: ExitStack) -> str:
    """Start Podman's Docker API on a socket that only this user can reach, and return its URL."""
    if sys.platform != "linux":
        raise RuntimeError("Only Podman on Linux has this service. Set DOCKER_HOST.")
    # A socket's path must be short, and the usual temporary folder may have a long one.
    path = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="otto-", dir="/tmp")) + "/api"
    argv = [podman, "system", "service", "--time=0", f"unix://{path}"]
    service = cleanup.enter_context(subprocess.Popen(argv, stdin=subprocess.DEVNULL))
    cleanup.callback(service.kill)
    deadline = time.monotonic() + _SERVICE_START_SECONDS
    while service.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                return f"unix://{path}"
        time.sleep(0.05)
    raise RuntimeError("`podman system service` did not start. Run it yourself to see why.")


def _remove_container(container: Any) -> None:
    # The container is killed first, because even a forced removal in Podman waits for the container to stop
    # by itself.
    with suppress(OSError):
        container.kill()
    with suppress(OSError):
        container.remove(force=True, v=True)


def main() -> None:
    job_file = Path(sys.argv[1])
    job = json.loads(job_file.read_bytes())
    os.chdir(job_file.parent)
    try:
        with ExitStack() as cleanup:
            answer = {"result": load(job) if job["do"] == "load" else grade(job, cleanup)}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    with suppress(OSError):
        Path("answer.json").write_text(json.dumps(answer, default=str))
    # A normal exit could hang, because a thread of the harness may still be waiting for its container.
    os._exit(0)


if __name__ == "__main__":
    main()
