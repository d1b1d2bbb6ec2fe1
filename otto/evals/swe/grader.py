"""Grading a patch with the official `swebench` package, and reading that package's reports.

The package, also called the harness, runs in another process. An instance is one SWE-bench task.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.core.uninterrupted import uninterrupted
from otto.evals.swe.engine import ContainerEngine, new_container_name
from otto.evals.swe.processes import failure_reason, start_until_stdin_closes
from otto.evals.task import Grade

_SUPPORTED_MAJOR_VERSION = "5"
_PRINT_VERSION = "from importlib.metadata import version; print(version('swebench'))"
_INSTALL_ADVICE = "Install Otto's `swe` extra, or name a Python that has swebench 5 with --grader-python."
_HARNESS_VARIABLES = {"PYTHONUTF8": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
_MAX_TEST_OUTPUT_CHARS = 4000


@dataclass(frozen=True)
class SweGrader:
    """A Python that has `swebench`, and that package's version.

    Each method that needs the package runs `harness_script.py` in that Python.
    """

    python: str
    version: str

    @classmethod
    def find(cls, python: Path | None) -> Self:
        """Check that `python`, or else this Python, has a supported `swebench`. This call blocks."""
        # Links in the path are not followed, because a virtual environment's Python is a link to a Python
        # outside that environment.
        program = str(python.absolute()) if python else sys.executable
        try:
            process = subprocess.run([program, "-c", _PRINT_VERSION], capture_output=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ConfigError(f"Can't run {program} ({error}). {_INSTALL_ADVICE}") from None
        version = one_line(process.stdout.decode(errors="replace"), 40)
        if process.returncode or version.partition(".")[0] != _SUPPORTED_MAJOR_VERSION:
            installed = f"swebench {version}" if version else "no swebench"
            raise ConfigError(f"{program} has {installed}. {_INSTALL_ADVICE}")
        return cls(program, version)

    def load_records(self, source: str, split: str) -> Any:
        """Read a Parquet file, a saved data set's folder, or a data set on Hugging Face. This call blocks."""
        with tempfile.TemporaryDirectory(prefix="otto-swe-") as folder:
            argv = self._write_job(Path(folder), {"do": "load", "source": source, "split": split})
            process = subprocess.run(argv, env={**os.environ, **_HARNESS_VARIABLES}, capture_output=True)
            return _read_job_result(Path(folder), process.stderr)

    async def run_tests(
        self, engine: ContainerEngine, instance: Json, patch: str, *, seconds: float, offline: bool
    ) -> Mapping[str, str]:
        """Run an instance's tests with `patch`, which may be empty. Return the logs by file name."""
        container = new_container_name()
        # `swebench` needs the Docker API, which `harness_script.py` starts for Podman on Linux. On other
        # systems, Podman runs in a virtual machine that already offers it.
        needs_api_service = engine.name == "podman" and sys.platform == "linux"
        job = {
            "do": "grade",
            "instance": instance,
            "container": container,
            "podman": engine.program if needs_api_service else None,
            "seconds": seconds,
            "offline": offline,
        }
        with tempfile.TemporaryDirectory(prefix="otto-swe-") as temporary, tempfile.TemporaryFile() as errors:
            folder = Path(temporary)
            (folder / "predictions.jsonl").write_text(prediction_line(instance["instance_id"], patch))
            argv = self._write_job(folder, job)
            environ = {**os.environ, **_HARNESS_VARIABLES}
            try:
                async with start_until_stdin_closes(argv, errors, environ) as process:
                    process.discard_output()
                    await process.wait()
            finally:
                await uninterrupted(engine.remove_container(container))
            errors.seek(0)
            return dict(await asyncio.to_thread(_read_job_result, folder, errors.read()))

    def _write_job(self, folder: Path, job: Json) -> list[str]:
        """Write a job's file in `folder`, and return the command that carries it out."""
        job_file = folder / "job.json"
        job_file.write_text(json.dumps(job))
        return [self.python, str(Path(__file__).with_name("harness_script.py")), str(job_file)]


def prediction_line(instance_id: str, patch: str) -> str:
    """One line of a predictions file, in SWE-bench's format."""
    return json.dumps({"instance_id": instance_id, "model_name_or_path": "otto", "model_patch": patch}) + "\n"


def grade_from_logs(logs: Mapping[str, str], *, control: bool) -> Grade:
    """Turn the harness's logs into a grade.

    With `control`, the tests ran with no patch. The grade then passes if the bug's tests fail and the rest
    pass.

    Raises `OttoError` if the harness itself failed, so that this is never counted as a wrong patch.
    """
    test_output = logs.get("test_output.txt", "")[-_MAX_TEST_OUTPUT_CHARS:]
    output_details = {"output": test_output}
    if "report.json" not in logs:
        if test_output.rpartition("\n")[2].startswith("Timeout error:"):
            return Grade(False, "The tests ran out of time. See --test-seconds.", details=output_details)
        log = logs.get("run_instance.log", "")
        cause = next((line for line in log.splitlines() if "Error" in line), failure_reason(log))
        raise OttoError(f"swebench gave no report: {cause}")
    (report,) = json.loads(logs["report.json"]).values()
    if report.get("infra_failure"):
        raise OttoError(f"swebench reports a fault in the environment: {report.get('infra_failure_reason')}.")
    if "tests_status" not in report:
        return Grade(False, "The tests gave no results that swebench accepts.", details=output_details)
    bug_tests = report["tests_status"]["FAIL_TO_PASS"]
    other_tests = report["tests_status"]["PASS_TO_PASS"]
    if control:
        problems = {
            "Pass without the fix": bug_tests["success"],
            "Fail without the fix": other_tests["failure"],
        }
        passed = bool(bug_tests["failure"]) and not any(problems.values())
    else:
        problems = {"Still failing": bug_tests["failure"], "Broken": other_tests["failure"]}
        passed = report["resolved"] is True
    why = " ".join(f"{problem}: {listing(tests, 3)}." for problem, tests in problems.items() if tests)
    details = {"fail_to_pass": _summarize_tests(bug_tests), "pass_to_pass": _summarize_tests(other_tests)}
    return Grade(passed, why, details=details if passed else {**details, **output_details})


def _summarize_tests(tests: Json) -> Json:
    """How many tests passed, and the names of those that failed."""
    return {"passed": len(tests["success"]), "failed": tests["failure"]}


def _read_job_result(folder: Path, stderr: bytes) -> Any:
    file = folder / "answer.json"
    if not file.exists():
        raise OttoError(f"swebench stopped: {failure_reason(stderr)}")
    answer = json.loads(file.read_bytes())
    if "error" in answer:
        raise OttoError(f"swebench failed: {one_line(answer['error'], 400)}")
    return answer["result"]
