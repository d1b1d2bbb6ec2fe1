"""Formatting a benchmark run's report as one HTML page, which has no scripts and needs no other file.

pass@k is the chance that at least one of k trials of a task passes, and pass^k is the chance that all do.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import dollars, duration, printable, tokens
from otto.evals.outcomes import FAILED, PASSED
from otto.evals.plots import ChartBar, ChartPoint, bar_chart, scatter_plot
from otto.evals.report_text import describe_false_claims, describe_score, describe_usage, report_cautions

_MAX_ANSWER_CHARS = 2000
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render_report(report: Json) -> str:
    title = describe_score(report["benchmark"], report)
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    plan = json.dumps({name: report[name] for name in ("fingerprint", "conditions", "subject")}, indent=2)
    parts = [
        f"{_HEAD}{_element('title', title)}<style>{style}</style>{_element('h1', title)}",
        _element("p", describe_usage(report)),
        *(_element("p", caution, css_class="caution") for caution in report_cautions(report)),
        f'<div class="plots">{"".join(_plots(report))}</div>',
        *_tables(report),
        _element("h2", "Trials"),
        *map(_trial_section, report["trials"]),
        _element("h2", "What was run") + _element("pre", plan),
    ]
    return "\n".join(parts) + "</html>\n"


def _plots(report: Json) -> Iterator[str]:
    yield _count_chart("Outcomes", report["outcomes"])
    yield _count_chart("How trials failed", report["tags"])
    scores = report["spread"]["scores"]
    if len(scores) > 1:
        bars = [ChartBar(f"#{trial}", score, f"{score:.1%}") for trial, score in enumerate(scores, 1)]
        yield bar_chart("Score by trial", bars, max_value=1)
        curves = {"pass@k": _curve(report["pass_at_k"]), "pass^k": _curve(report["pass_all_k"])}
        yield scatter_plot("With k tries", curves, x_label="k", y_unit="%", max_y=100, with_lines=True)
    yield _effort_plot(report["trials"])
    for group in ("seat", "tool"):
        bars = [
            ChartBar(name, usage["tokens"], tokens(usage["tokens"]))
            for name, usage in report[f"by_{group}"].items()
            if "tokens" in usage
        ]
        yield bar_chart(f"Tokens by {group}", bars)


def _count_chart(title: str, counts: Json) -> str:
    return bar_chart(title, [ChartBar(name, count, f"{count:,}") for name, count in counts.items()])


def _curve(chance_by_k: Json) -> list[ChartPoint]:
    return [ChartPoint(int(k), 100 * chance, f"k = {k}: {chance:.1%}") for k, chance in chance_by_k.items()]


def _effort_plot(rows: Sequence[Json]) -> str:
    series: dict[str, list[ChartPoint]] = {"passed": [], "did not pass": []}
    for row in rows:
        name = "passed" if row["outcome"] == PASSED else "did not pass"
        series[name].append(ChartPoint(row["calls"], row["seconds"], row["task"]))
    return scatter_plot("Time and calls of each trial", series, x_label="model calls", y_unit=" s")


def _tables(report: Json) -> Iterator[str]:
    k = str(len(report["pass_at_k"]))
    yield _table(
        "Scores",
        ("", "Passed", f"pass@{k}", f"pass^{k}", "Median trial", "Calls", "Tokens", "Fresh", "Cost", "Time"),
        (_score_cells(name, scores, k) for name, scores in (*report["strata"].items(), ("all", report))),
    )
    if counts_by_status := report["receipts"]["table"]:
        yield _table(
            "Otto's receipts against the grader",
            ("Otto said", "Grader passed", "Grader failed"),
            ((status, counts[PASSED], counts[FAILED]) for status, counts in counts_by_status.items()),
        )
        yield _element("p", " ".join(describe_false_claims(report["receipts"])))
    for group in ("seat", "model", "tool"):
        if usage_by_name := report[f"by_{group}"]:
            rows = ((name, describe_usage(usage)) for name, usage in usage_by_name.items())
            yield _table(f"By {group}", (), rows)


def _score_cells(name: str, scores: Json, k: str) -> list[str]:
    return [
        name,
        f"{scores['passed']:,} of {scores['total']:,}",
        f"{scores['pass_at_k'][k]:.1%}",
        f"{scores['pass_all_k'][k]:.1%}",
        f"{scores['median_trial']['score']:.1%}",
        f"{scores['calls']:g}",
        tokens(scores["tokens"]),
        tokens(scores["fresh_tokens"]),
        dollars(scores["cost"], scores["cost_partial"]),
        duration(scores["seconds"]),
    ]


def _trial_section(row: Json) -> str:
    """One trial, as a line that opens to show its criteria, its answer and a link to its transcript."""
    body = _element("p", f"{row['why']} {describe_usage(row)}".strip())
    if row["criteria"]:
        items = "".join(_element("li", _criterion_line(mark)) for mark in row["criteria"])
        body += f"<ul>{items}</ul>"
    body += _element("pre", row["answer"][:_MAX_ANSWER_CHARS])
    if row["transcript"]:
        body += f'<p><a href="{escape(row["transcript"])}">Transcript</a></p>'
    return f"<details><summary>{_trial_summary(row)}</summary>{body}</details>"


def _criterion_line(mark: Json) -> str:
    line = f"[{mark['met']}] {mark['text']}"
    # The rows that early versions of Otto saved have no `measured`.
    return f"{line} ({mark['measured']})" if mark.get("measured") else line


def _trial_summary(row: Json) -> str:
    if row["outcome"] == PASSED:
        symbol = _element("span", "✓", css_class="symbol0")
    else:
        symbol = _element("span", "✗", css_class="symbol1")
    name = _element("b", f"{row['task']} #{row['trial']}")
    facts = [row["outcome"]]
    if row["status"]:
        facts.append(f"Otto said {row['status']}")
    facts += row["tags"]
    return f"{symbol} {name} {_element('span', ', '.join(facts))}"


def _table(title: str, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join(_table_row("td", cells) for cells in rows)
    return f"{_element('h2', title)}<table>{_table_row('th', headings)}{body}</table>"


def _table_row(cell_tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(_element(cell_tag, cell) for cell in cells)}</tr>"


def _element(tag: str, text: object, css_class: str = "") -> str:
    """An HTML element that holds `text`, escaped."""
    opening = f'{tag} class="{css_class}"' if css_class else tag
    return f"<{opening}>{escape(printable(str(text)))}</{tag}>"
