"""The report as one HTML file that needs nothing else, and runs nothing."""

import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import dollars, duration, printable, tokens
from otto.evals import plots
from otto.evals.report_text import false_verified, report_cautions, spent
from otto.evals.trial import FAILED, PASSED

_ANSWER_CHARS = 2000
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render_report(report: Json) -> str:
    title = f"{report['benchmark']}: {report['passed']:,} of {report['total']:,} ({report['score']:.1%})"
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    run = json.dumps({name: report[name] for name in ("fingerprint", "conditions", "subject")}, indent=2)
    parts = [
        f"{_HEAD}{_tag('title', title)}<style>{style}</style>{_tag('h1', title)}",
        _tag("p", spent(report)),
        *(_tag("p", note, "caution") for note in report_cautions(report)),
        f'<div class="plots">{"".join(_plots(report))}</div>',
        *_tables(report),
        _tag("h2", "Trials"),
        *map(_trial, report["trials"]),
        _tag("h2", "What was run") + _tag("pre", run),
    ]
    return "\n".join(parts) + "</html>\n"


def _plots(report: Json) -> Iterator[str]:
    rows = report["trials"]
    for title, counts in (("Outcomes", report["outcomes"]), ("How trials failed", report["tags"])):
        yield plots.bars(title, {name: (count, f"{count:,}") for name, count in counts.items()})
    if len(scores := report["spread"]["scores"]) > 1:
        yield plots.bars("Score by trial", {f"#{n}": (s, f"{s:.1%}") for n, s in enumerate(scores, 1)}, 1)
        curves = {
            name: [(int(k), 100 * share, f"k = {k}: {share:.1%}") for k, share in report[field].items()]
            for name, field in (("pass@k", "pass_at_k"), ("pass^k", "pass_all_k"))
        }
        yield plots.points("With k tries", curves, ("k", "%"), top=100, joined=True)
    effort = {
        name: [(r["calls"], r["seconds"], r["task"]) for r in rows if (r["outcome"] == PASSED) == passed]
        for name, passed in (("passed", True), ("did not", False))
    }
    yield plots.points("Time and calls of each trial", effort, ("model calls", " s"))
    for group in ("seat", "tool"):
        parts = report[f"by_{group}"].items()
        yield plots.bars(
            f"Tokens by {group}", {n: (p["tokens"], tokens(p["tokens"])) for n, p in parts if "tokens" in p}
        )


def _tables(report: Json) -> Iterator[str]:
    k = str(len(report["pass_at_k"]))
    yield _table(
        "Scores",
        ("", "Passed", f"pass@{k}", f"pass^{k}", "Median trial", "Calls", "Tokens", "Fresh", "Cost", "Time"),
        (
            (
                name,
                f"{part['passed']:,} of {part['total']:,}",
                *(
                    f"{x:.1%}"
                    for x in (part["pass_at_k"][k], part["pass_all_k"][k], part["median_trial"]["score"])
                ),
                *_costs(part),
                duration(part["seconds"]),
            )
            for name, part in (*report["strata"].items(), ("all", report))
        ),
    )
    if table := report["receipts"]["table"]:
        rows = ((status, row[PASSED], row[FAILED]) for status, row in table.items())
        yield _table(
            "How far a receipt can be trusted", ("Otto said", "Grader passed", "Grader failed"), rows
        )
        yield _tag("p", false_verified(report["receipts"]))
    for group in ("seat", "model", "tool"):
        if parts := report[f"by_{group}"]:
            yield _table(f"By {group}", (), ((name, spent(part)) for name, part in parts.items()))


def _costs(part: Json) -> tuple[str, ...]:
    counts = (tokens(part["tokens"]), tokens(part["fresh_tokens"]))
    return f"{part['calls']:g}", *counts, dollars(part["cost"], part["cost_partial"])


def _trial(row: Json) -> str:
    passed = row["outcome"] == PASSED
    facts = ", ".join(
        filter(None, [row["outcome"], row["status"] and f"Otto said {row['status']}", *row["tags"]])
    )
    mark = _tag("span", "✓" if passed else "✗", "k0" if passed else "k1")
    name = _tag("b", f"{row['task']} #{row['trial']}")
    criteria = "".join(_tag("li", f"[{mark['met']}] {mark['text']}") for mark in row["criteria"])
    link = f'<p><a href="{escape(row["transcript"])}">Transcript</a></p>' if row["transcript"] else ""
    body = _tag("p", f"{row['why']} {spent(row)}".strip()) + f"<ul>{criteria}</ul>" * bool(criteria)
    answer = _tag("pre", row["answer"][:_ANSWER_CHARS])
    return f"<details><summary>{mark} {name} {_tag('span', facts)}</summary>{body}{answer}{link}</details>"


def _table(title: str, heads: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
    return f"{_tag('h2', title)}<table><tr>{''.join(_tag('th', head) for head in heads)}</tr>{body}</table>"


def _tag(name: str, text: object, style: str = "") -> str:
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(printable(str(text)))}</{name}>"
