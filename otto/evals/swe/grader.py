"""The official `swebench` package, in a process of its own, and what its reports mean."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.evals.benchmark import Grade
from otto.evals.swe.engine import ContainerEngine
from otto.evals.swe.processes import last_line, tethered, uninterrupted

_MAJOR = "5"
_ASK_VERSION = "from importlib.metadata import version; print(version('swebench'))"
_INSTALL = "Install Otto's `swe` extra, or name a Python that has swebench 5 with --grader-python."
_SETTINGS = {"PYTHONUTF8": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
_OUTPUT_KEPT = 4000


@dataclass(frozen=True)
class SweGrader:
    python: str
    version: str

    @classmethod
    def find(cls, python: Path | None) -> "SweGrader":
        # Not resolved, as a virtual environment's Python is a link out of it.
        program = str(python.absolute()) if python else sys.executable
        try:
            done = subprocess.run([program, "-c", _ASK_VERSION], capture_output=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ConfigError(f"Can't run {program} ({error}). {_INSTALL}") from None
        version = one_line(done.stdout.decode(errors="replace"), 40)
        if done.returncode or version.partition(".")[0] != _MAJOR:
            raise ConfigError(
                f"{program} has {f'swebench {version}' if version else 'no swebench'}. {_INSTALL}"
            )
        return cls(program, version)

    def load(self, source: str, split: str) -> Any:
        """The records of a Parquet file, a folder or a data set on Hugging Face. This blocks."""
        with tempfile.TemporaryDirectory(prefix="otto-swe-") as folder:
            argv = self._command(Path(folder), {"do": "load", "source": source, "split": split})
            done = subprocess.run(argv, env={**os.environ, **_SETTINGS}, capture_output=True)
            return _answer(Path(folder), done.stderr)

    async def logs(
        self, engine: ContainerEngine, instance: Json, patch: str, seconds: float, *, offline: bool
    ) -> Mapping[str, str]:
        """Grade a patch, or with none the untouched image. Returns the harness's files, by name."""
        name = f"otto-swe-{secrets.token_hex(6)}"
        # Elsewhere Podman runs in a virtual machine, which offers the API itself.
        podman = engine.program if engine.name == "podman" and sys.platform == "linux" else None
        job = {"do": "grade", "instance": instance, "container": name, "podman": podman}
        with tempfile.TemporaryDirectory(prefix="otto-swe-") as made, tempfile.TemporaryFile() as errors:
            folder = Path(made)
            (folder / "predictions.jsonl").write_text(prediction(instance["instance_id"], "otto", patch))
            argv = self._command(folder, {**job, "seconds": seconds, "offline": offline})
            try:
                async with tethered(argv, errors, {**os.environ, **_SETTINGS}) as process:
                    process.discard_output()
                    await process.wait()
            finally:
                await uninterrupted(engine.remove(name))
            errors.seek(0)
            return dict(await asyncio.to_thread(_answer, folder, errors.read()))

    def _command(self, folder: Path, job: Json) -> list[str]:
        (folder / "job.json").write_text(json.dumps(job))
        return [self.python, str(Path(__file__).with_name("harness_script.py")), str(folder / "job.json")]


def prediction(instance: str, model: str, patch: str) -> str:
    """A line of a predictions file."""
    return json.dumps({"instance_id": instance, "model_name_or_path": model, "model_patch": patch}) + "\n"


def grade_from_logs(logs: Mapping[str, str], *, control: bool) -> Grade:
    """Raises if the harness broke down, so that this is never taken for a wrong patch."""
    log, details = (
        logs.get("run_instance.log", ""),
        {"output": logs.get("test_output.txt", "")[-_OUTPUT_KEPT:]},
    )
    if "report.json" not in logs:
        if details["output"].rpartition("\n")[2].startswith("Timeout error:"):
            return Grade(False, "The tests ran out of time. See --test-seconds.", details=details)
        cause = next((line for line in log.splitlines() if "Error" in line), last_line(log.encode()))
        raise OttoError(f"swebench gave no report: {cause}")
    (report,) = json.loads(logs["report.json"]).values()
    if report.get("infra_failure"):
        raise OttoError(f"swebench blames the environment: {report.get('infra_failure_reason')}.")
    if "tests_status" not in report:
        return Grade(False, "The tests gave no results that swebench accepts.", details=details)
    bug, rest = (report["tests_status"][name] for name in ("FAIL_TO_PASS", "PASS_TO_PASS"))
    if control:
        faults = {"Pass without the fix": bug["success"], "Fail without the fix": rest["failure"]}
        passed = bool(bug["failure"]) and not any(faults.values())
    else:
        faults = {"Still failing": bug["failure"], "Broken": rest["failure"]}
        passed = report["resolved"] is True
    why = " ".join(f"{fault}: {listing(names, 3)}." for fault, names in faults.items() if names)
    counts = {
        name: {"passed": len(tests["success"]), "failed": tests["failure"]}
        for name, tests in (("fail_to_pass", bug), ("pass_to_pass", rest))
    }
    return Grade(passed, why, details=counts if passed else {**counts, **details})


def _answer(folder: Path, errors: bytes) -> Any:
    if not (file := folder / "answer.json").exists():
        raise OttoError(f"swebench stopped: {last_line(errors)}")
    if "error" in (answer := json.loads(file.read_bytes())):
        raise OttoError(f"swebench failed: {one_line(answer['error'], 400)}")
    return answer["result"]
