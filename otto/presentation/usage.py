"""The ledger's totals, and their charts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from otto.core.text import dollars, one_line, plural, tokens
from otto.presentation.bars import chart_bar
from otto.routing.usage_ledger import GROUPS, UsageLedger

UsageReport = dict[str, Any]

MAX_ROWS = 10
_COUNTS = ("fresh_tokens", "cached_tokens", "output_tokens")


def usage_report(
    ledger: UsageLedger, titles: Mapping[str, str], session: str | None = None, since: float = 0
) -> UsageReport:
    report: UsageReport = {"total": ledger.total(session, since).to_json()}
    for group in GROUPS:
        report[f"by_{group}"] = [total.to_json() for total in ledger.totals_by(group, session, since)]
    for row in report["by_session"]:
        row["title"] = titles.get(row["name"])
    return report


def draw_usage(
    report: UsageReport, heading: str, width: int, color: str = "cyan", groups: Sequence[str] = GROUPS
) -> Group:
    return Group(*_sections(report, heading, width, color, groups))


def _sections(
    report: UsageReport, heading: str, width: int, color: str, groups: Sequence[str]
) -> Iterator[RenderableType]:
    total = report["total"]
    if not total["requests"]:
        yield Text.assemble((heading, "bold"), "  No requests yet.")
        return
    failed = f" ({total['failed']:,.0f} failed)" if total["failed"] else ""
    requests = plural(round(total["requests"]), "request")
    yield Text.assemble((heading, "bold"), "  ", (_cost(total), f"bold {color}"), f"  {requests}{failed}")
    if total["cost_partial"]:
        yield Text("The total is partial: – has no price, and + may be more.", "dim")
    by_cost = (
        all(row["cost"] is not None for row in report["by_model"] if row["output_tokens"]) and total["cost"]
    )
    table = Table(box=None, pad_edge=False, show_header=False, expand=True)
    table.add_column(no_wrap=True, overflow="ellipsis", max_width=max(12, width - 52))
    table.add_column(ratio=1)
    for _ in range(5):
        table.add_column(justify="right", no_wrap=True)
    for group in groups:
        rows = report[f"by_{group}"]
        shown = rows[-MAX_ROWS * 3 :] if group == "day" else rows[:MAX_ROWS]
        sizes = [row["cost"] or 0 if by_cost else sum(row[count] for count in _COUNTS) for row in shown]
        labels = ("cost" if by_cost else "tokens", "calls", "fresh", "cached", "out", "cost")
        table.add_row()
        table.add_row(Text(f"By {group}", "bold"), *(Text(label, "dim") for label in labels))
        for row, size in zip(shown, sizes, strict=True):
            figures = (f"{row['requests']:,.0f}", *(tokens(row[count]) for count in _COUNTS), _cost(row))
            table.add_row(Text(_name(group, row)), chart_bar(max(sizes), 0, size, color), *map(Text, figures))
        if len(shown) < len(rows):
            table.add_row(Text(f"and {len(rows) - len(shown):,} more", "dim"))
    yield table


def _cost(row: UsageReport) -> str:
    return dollars(row["cost"], row["cost_partial"])


def _name(group: str, row: UsageReport) -> str:
    return one_line(f"{row['name'][:8]} {row['title'] or ''}" if group == "session" else row["name"])
