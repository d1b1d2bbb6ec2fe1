"""A comparison for a terminal: the raw rows, and then the paired table."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from otto.core.messages import Json
from otto.core.text import duration, one_line, plural
from otto.evals.compare.answers import OUTCOMES
from otto.evals.compare.arms import SIDES
from otto.evals.compare.pairs import MIN_PAIRS

_COUNTS = ("pairs", "both", "neither", "level", "before_better", "after_better", "apart")
_SIGNIFICANT = 0.05


def comparison_lines(report: Json) -> Iterator[str]:
    yield from _of_arms(report) if "plan" in report else _of_reports(report)
    parts = [
        *((name or "(none)", part) for name, part in report["strata"].items()),
        ("all", report["paired"]),
    ]
    counts = [name for name in _COUNTS if name not in ("level", "apart") or report["paired"][name]]
    heading = ["stratum", *(name.replace("_", " ") for name in counts), *SIDES, "change", "p"]
    body = ([name, *(part[count] for count in counts), *_figures(part)] for name, part in parts)
    yield from ("", *_columns(heading, body), "", _finding(report))
    yield from (one_line(note, 500) for note in report["cautions"])
    if "plan" in report:
        yield f"Plan {report['plan_sha256'][:16]}, clock {report['plan']['clock']}."
        yield f"Files are in {report['folder']}"


def _of_arms(report: Json) -> Iterator[str]:
    for side, arm in report["arms"].items():
        commit = f"commit {arm['commit'][:12]}{', dirty' * arm['dirty']}" if arm["commit"] else "no commit"
        yield f"{side}: {one_line(shlex.join(arm['command']), 400)}"
        yield f"  {commit}; SHA-256 {arm['sha256'][:16]} of {one_line(', '.join(arm['files']), 400)}"
    raw = (
        [
            *(row[name] for name in ("task", "arm", "outcome", "exit_status")),
            row["seconds"] and duration(row["seconds"]),
            row["output_sha256"] and row["output_sha256"][:12],
            row["why"],
        ]
        for row in report["rows"]
    )
    yield from ("", *_columns(["task", "arm", "outcome", "exit", "time", "output", "why"], raw))
    arms = [report["arms"][side] for side in SIDES]
    totals = [[outcome, *(arm["outcomes"][outcome] for arm in arms)] for outcome in OUTCOMES]
    totals.append(["hedged, of the ungradable", *(arm["hedged"] for arm in arms)])
    totals = [row for row in totals if any(row[1:])]
    totals.append(["score", *(f"{arm['passed']} of {arm['total']}" for arm in arms)])
    totals.append(["time", *(duration(arm["seconds"]) for arm in arms)])
    yield from ("", *_columns(["", *SIDES], totals))


def _of_reports(report: Json) -> Iterator[str]:
    for side, arm in report["arms"].items():
        yield f"{side}: {arm['passed']:,} of {arm['total']:,}, in {one_line(str(arm['folder']), 400)}"
    rows = report["rows"]
    raw = (
        [pair[0]["task"], *(f"{row['passed']} of {row['total']}" for row in pair)]
        for pair in zip(rows[::2], rows[1::2], strict=True)
    )
    yield from ("", *_columns(["task", *SIDES], raw))


def _figures(part: Json) -> list[str | None]:
    if not part["pairs"]:
        return [None] * 4
    p = None if part["p"] is None else f"{part['p']:.3g}"
    return [f"{part['before']:.1%}", f"{part['after']:.1%}", f"{part['difference'] * 100:+.1f}", p]


def _finding(report: Json) -> str:
    part = report["paired"]
    if not report.get("complete", True):
        return "The run is unfinished, so the differences only describe it, and there is no test."
    if part["p"] is None:
        small = f"With {plural(part['pairs'], 'pair')}, under {MIN_PAIRS},"
        return f"{small} the differences only describe this sample, and there is no test."
    ahead = "After" if part["after_better"] > part["before_better"] else "Before"
    found = f"{ahead} is better on more tasks" if part["p"] < _SIGNIFICANT else "No difference is shown"
    return f"{found}: {report['test']} test, two-sided, p = {part['p']:.3g} on {part['pairs']:,} pairs."


def _columns(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [["–" if cell is None else one_line(str(cell), 100) for cell in row] for row in (heading, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()
