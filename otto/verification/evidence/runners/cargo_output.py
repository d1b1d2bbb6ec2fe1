"""Reading what `cargo test --message-format=json` prints.

The JSON lines describe only the build. On stable Rust the tests' results are text, into which a test can
also print. So a target's failures come from the list at its end, and its summary limits its other tests.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from otto.core.text import printable, well_formed
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Outcome, Report, ReportedTest
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.cargo_names import doc_ids_and_files, ids_and_files, is_defined
from otto.verification.evidence.runners.report_parts import (
    ENDED_EARLY,
    add_test,
)
from otto.verification.evidence.runners.run_scripts import WrapperLog
from otto.verification.evidence.runners.run_text import as_message, workspace_path

_MESSAGE_START = '{"reason":"'
_RUNNING = re.compile(r"     Running [^(]*\((?:.*[/\\])?([^/\\]+)\)$|   Doc-tests (\S+)$")
_COUNT = re.compile(r"running (\d{1,9}) tests?$")
_SUMMARY = re.compile(r"test result: (?:ok|FAILED)\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;")
_RESULT = re.compile(r"test (\S{1,999})(?: - should panic)? \.\.\. (\w*)")
_DOC_RESULT = re.compile(r"^test (.{1,999} \(line \d{1,9}\))(?: - [a-z ]+)? \.\.\. (\w*)")
_TARGET_FAILED = re.compile(r"error: (doc)?test failed, to rerun")


@dataclass
class _Target:
    """One Cargo target, or its doc-tests, with the lines that it printed."""

    # Its first source file, such as `src/lib.rs`.
    source: str
    is_doc: bool
    lines: list[str] = field(default_factory=list)

    @property
    def unit(self) -> str:
        return f"{self.source} (doc-tests)" if self.is_doc else self.source


def read_cargo_output(logs: Sequence[WrapperLog], place: RunPlace) -> Report | None:
    """The results in the logs, or None if `cargo test` wrote none of them."""
    report = None
    for log in logs:
        if _MESSAGE_START not in log.text and log.exit_code is None:
            continue
        targets, errors, is_built = _split(log.text, place)
        if not targets and not errors and log.exit_code is None:
            continue
        report = report or Report()
        for unit, text in errors.items():
            report.load_errors.setdefault(unit, as_message(text))
        finished = [
            _add_target(report, target, place.tree) for target in targets if target.unit not in errors
        ]
        if not is_built:
            text = text_of_cargo_output(log.text)
            # The error comes after a line for each package that was compiled.
            report.load_errors.setdefault("", as_message(text[text.find("\nerror") + 1 :]))
        elif log.exit_code is None and not all(finished[-1:]):
            report.load_errors.setdefault("", ENDED_EARLY)
    return report


def text_of_cargo_output(output: str) -> str:
    """The output with the compiler's messages as text, and without the other JSON lines."""
    lines = []
    shown = set()
    for line in output.split("\n"):
        if (message := _message(line)) is None:
            lines.append(line)
        elif (text := _field(message, "message", "rendered")) and text not in shown:
            shown.add(text)
            lines.append(text.removesuffix("\n"))
    return "\n".join(lines)


def _message(line: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(line)) if line.startswith(_MESSAGE_START) else None
    except (ValueError, RecursionError):
        return None


def _field(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return well_formed(value) if isinstance(value, str) else ""


def _split(text: str, place: RunPlace) -> tuple[list[_Target], dict[str, str], bool]:
    """The targets that ran, the compiler's errors by unit, and whether the last build succeeded."""
    sources: dict[str, str] = {}
    targets: list[_Target] = []
    errors: dict[str, str] = {}
    is_built = False
    for raw_line in text.split("\n"):
        message = None if is_built else _message(raw_line)
        if message is None:
            line = printable(raw_line.removesuffix("\r"))
            # A test can run Cargo too, but the targets of that build are not in `sources`.
            if (start := _RUNNING.search(line[-1000:])) and (name := start[1] or start[2]) in sources:
                # A test that ends its process can leave its line unfinished.
                if targets:
                    targets[-1].lines.append(line.removesuffix(start[0]))
                targets.append(_Target(sources[name], is_doc=not start[1]))
            elif targets:
                targets[-1].lines.append(line)
            continue
        source = workspace_path(_field(message, "target", "src_path"), place)
        if message["reason"] == "build-finished":
            is_built = message.get("success") is True
        elif executable := _field(message, "executable"):
            sources[re.split(r"[/\\]", executable)[-1]] = source
        elif _field(message, "message", "level") == "error":
            rendered = _field(message, "message", "rendered")
            if rendered not in errors.setdefault(source, ""):
                errors[source] = (errors[source] + rendered)[:10_000]
        # A dependency can have the same name as one of the workspace's libraries.
        if message["reason"] == "compiler-artifact" and not message.get("executable"):
            library = _field(message, "target", "name").replace("-", "_")
            if library not in sources or place.tree.has_file(source):
                sources[library] = source
    return targets, errors, is_built


def _add_target(report: Report, target: _Target, tree: FileTree) -> bool:
    """Add a target's results, and return whether it ran to its end."""
    lines = target.lines
    counts = [int(match[1]) for match in map(_COUNT.match, lines) if match]
    summaries = [index for index, line in enumerate(lines) if _SUMMARY.match(line)]
    has_failed = any(map(_TARGET_FAILED.match, lines[summaries[-1] if summaries else 0 :]))
    if not counts:
        # A target with `harness = false` is one test, and doc-tests have no count if the library is broken.
        if target.is_doc:
            report.load_errors.setdefault(target.unit, as_message("\n".join(lines)))
        else:
            outcome: Outcome = "failed" if has_failed else "passed"
            text = as_message("\n".join(lines)) if has_failed else ""
            add_test(report, ReportedTest(target.unit, outcome, target.unit, target.source, text))
        return True

    # Doc-tests can run in several groups. In any other target, a second group is something a test printed.
    expected, summaries = (sum(counts), summaries) if target.is_doc else (counts[0], summaries[-1:])
    ended = bool(summaries) and expected == sum(_summary_total(lines[index]) for index in summaries)
    failures = {name for index in summaries for name in _failure_list(lines, index)} if ended else set()
    results = _results(target, failures, ended=ended)
    if len(results) > expected:
        likeliest = sorted(
            results, key=lambda name: (name not in failures, not is_defined(name, target.source, tree))
        )
        results = {name: results[name] for name in likeliest[:expected]}

    messages = _failure_messages(lines, results)
    ending = "\n".join(lines[-12:])
    identify = doc_ids_and_files if target.is_doc else ids_and_files
    for name, (test_id, file) in identify(list(results), target.source, tree).items():
        text = messages.get(name, "" if ended else ending) if results[name] == "failed" else ""
        add_test(report, ReportedTest(test_id, results[name], target.unit, file, as_message(text)))
    if not ended or len(results) < expected or (has_failed and not failures):
        report.load_errors.setdefault(target.unit, as_message(f"The tests stopped early.\n{ending}"))
    return ended or has_failed


def _summary_total(line: str) -> int:
    match = _SUMMARY.match(line)
    return sum(map(int, match.groups())) if match else 0


def _failure_list(lines: Sequence[str], summary_index: int) -> list[str]:
    """The names that are listed just above a summary."""
    match = _SUMMARY.match(lines[summary_index])
    end = max(summary_index - 1, 0)
    return [line.strip() for line in lines[max(end - int(match[2]), 0) : end]] if match else []


def _results(target: _Target, failures: set[str], *, ended: bool) -> dict[str, Outcome]:
    """The outcome of each name that has a line like `test a ... ok`."""
    results: dict[str, Outcome] = dict.fromkeys(sorted(failures), "failed")
    pattern = _DOC_RESULT if target.is_doc else _RESULT
    for line in target.lines:
        match = pattern.search(line) if " ... " in line else None
        if match and match[1] not in results:
            # What a test prints can come between its name and its result.
            has_passed = ended or match[2] == "ok"
            results[match[1]] = "skipped" if match[2] == "ignored" else "passed" if has_passed else "failed"
        elif not ended and (overflow := re.match(r"thread '(\S+)'.* has overflowed its stack", line)):
            results[overflow[1]] = "failed"
    return results


def _failure_messages(lines: Sequence[str], results: dict[str, Outcome]) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        name = line.removeprefix("---- ").removesuffix(" stdout ----")
        if line.startswith("---- ") and name in results:
            current = texts.setdefault(name, [])
        elif line == "failures:":
            current = []
        elif not line.startswith("note: run with `RUST_BACKTRACE"):
            current.append(line)
    return {name: "\n".join(text) for name, text in texts.items()}
