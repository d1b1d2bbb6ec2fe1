"""Formatting the report of `otto eval-compare` as lines for the terminal.

The two agents being compared are called arms. The report first has a row for each arm on each task. Then
comes the paired table, which counts the tasks on which each arm did better than the other.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from otto.core.messages import Json
from otto.core.text import duration, one_line, plural
from otto.evals.compare.answers import OUTCOMES
from otto.evals.compare.arms import SIDES
from otto.evals.compare.pairs import MIN_PAIRS

_COUNT_COLUMNS = ("pairs", "both", "neither", "level", "before_better", "after_better", "apart")
_COLUMNS_HIDDEN_IF_ZERO = ("level", "apart")
_SIGNIFICANCE_LEVEL = 0.05


def comparison_lines(report: Json) -> Iterator[str]:
    # A comparison of two saved reports has no plan.
    ran_arms = "plan" in report
    if ran_arms:
        yield from _describe_arms(report["arms"])
        yield ""
        yield from _row_table(report["rows"])
        yield ""
        yield from _totals_table(report["arms"])
    else:
        yield from _describe_saved_runs(report)
    yield ""
    yield from _paired_table(report)
    yield ""
    yield _conclusion(report)
    yield from (one_line(caution, 500) for caution in report["cautions"])
    if ran_arms:
        yield f"Plan {report['plan_sha256'][:16]}, clock {report['plan']['clock']}."
        yield f"Files are in {report['folder']}"


def _describe_arms(arms: Json) -> Iterator[str]:
    for side, arm in arms.items():
        commit = f"commit {arm['commit'][:12]}" if arm["commit"] else "no commit"
        if arm["dirty"]:
            commit += ", dirty"
        yield f"{side}: {one_line(shlex.join(arm['command']), 400)}"
        yield f"  {commit}; SHA-256 {arm['sha256'][:16]} of {one_line(', '.join(arm['files']), 400)}"


def _row_table(rows: Sequence[Json]) -> Iterator[str]:
    cells = (
        [
            row["task"],
            row["arm"],
            row["outcome"],
            row["exit_status"],
            duration(row["seconds"]) if row["seconds"] else row["seconds"],
            row["output_sha256"][:12] if row["output_sha256"] else None,
            row["why"],
        ]
        for row in rows
    )
    return _align_columns(["task", "arm", "outcome", "exit", "time", "output", "why"], cells)


def _totals_table(arms: Json) -> Iterator[str]:
    before, after = arms["before"], arms["after"]
    counts = {outcome: (before["outcomes"][outcome], after["outcomes"][outcome]) for outcome in OUTCOMES}
    counts["hedged, of the ungradable"] = (before["hedged"], after["hedged"])
    rows = [[name, *both_counts] for name, both_counts in counts.items() if any(both_counts)]
    rows.append(["score", _describe_points(before), _describe_points(after)])
    rows.append(["time", duration(before["seconds"]), duration(after["seconds"])])
    return _align_columns(["", *SIDES], rows)


def _describe_saved_runs(report: Json) -> Iterator[str]:
    for side, arm in report["arms"].items():
        yield f"{side}: {arm['passed']:,} of {arm['total']:,}, in {one_line(str(arm['folder']), 400)}"
    before_rows, after_rows = ([row for row in report["rows"] if row["arm"] == side] for side in SIDES)
    cells = (
        [before["task"], _describe_points(before), _describe_points(after)]
        for before, after in zip(before_rows, after_rows, strict=True)
    )
    yield ""
    yield from _align_columns(["task", *SIDES], cells)


def _describe_points(record: Json) -> str:
    return f"{record['passed']} of {record['total']}"


def _paired_table(report: Json) -> Iterator[str]:
    overall = report["paired"]
    tables = [*((name or "(none)", table) for name, table in report["strata"].items()), ("all", overall)]
    columns = [name for name in _COUNT_COLUMNS if overall[name] or name not in _COLUMNS_HIDDEN_IF_ZERO]
    headings = ["stratum", *(name.replace("_", " ") for name in columns), *SIDES, "change", "p"]
    rows = ([name, *(table[column] for column in columns), *_score_cells(table)] for name, table in tables)
    return _align_columns(headings, rows)


def _score_cells(table: Json) -> list[str | None]:
    """The score before, the score after, the change in percentage points, and the p-value."""
    if not table["pairs"]:
        return [None, None, None, None]
    p_value = None if table["p"] is None else f"{table['p']:.3g}"
    return [f"{table['before']:.1%}", f"{table['after']:.1%}", f"{table['difference'] * 100:+.1f}", p_value]


def _conclusion(report: Json) -> str:
    table = report["paired"]
    if not report.get("complete", True):
        return "The run is unfinished, so there is no significance test. The differences may be chance."
    if table["p"] is None:
        return (
            f"A significance test needs {MIN_PAIRS} pairs, and this has {plural(table['pairs'], 'pair')}. "
            "The differences may be chance."
        )
    if table["p"] >= _SIGNIFICANCE_LEVEL:
        finding = "No difference is shown"
    elif table["after_better"] > table["before_better"]:
        finding = "After is better on more tasks"
    else:
        finding = "Before is better on more tasks"
    return f"{finding}: {report['test']} test, two-sided, p = {table['p']:.3g} on {table['pairs']:,} pairs."


def _align_columns(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The lines of a table with left-aligned columns. A cell that is None is shown as a dash."""
    cells = [["–" if cell is None else one_line(str(cell), 100) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()
