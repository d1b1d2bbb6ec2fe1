"""The report and charts of tokens and cost, for `otto usage` and `/usage`."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from otto.core.text import dollars, one_line, plural, tokens
from otto.presentation.bars import chart_bar
from otto.routing.usage_ledger import GROUPS, UsageLedger

# The JSON of `otto usage --json`: "total" is one row, and "by_model", "by_day" and so on are lists of rows.
UsageReport = dict[str, Any]
# A row is the JSON of a `UsageTotal`.
UsageRow = Mapping[str, Any]

# The most bars in a chart. The chart by day has its own limit.
MAX_ROWS = 10
MAX_DAYS = 30
_TOKEN_FIELDS = ("fresh_tokens", "cached_tokens", "output_tokens")
_FIGURE_HEADINGS = ("calls", "fresh", "cached", "out", "cost")


def usage_report(
    ledger: UsageLedger, titles: Mapping[str, str], session: str | None = None, since: float = 0
) -> UsageReport:
    """Add up the recorded model calls since the Unix time `since`, for one session or for all.

    `titles` maps each session's id to its title.
    """
    report: UsageReport = {"total": ledger.total(session, since).to_json()}
    for group in GROUPS:
        report[f"by_{group}"] = [total.to_json() for total in ledger.totals_by(group, session, since)]
    for row in report["by_session"]:
        row["title"] = titles.get(row["name"])
    return report


def draw_usage(
    report: UsageReport, heading: str, width: int, color: str = "cyan", groups: Sequence[str] = GROUPS
) -> Group:
    """Draw the total, then a bar chart for each of `groups`."""
    total = report["total"]
    if not total["requests"]:
        return Group(Text.assemble((heading, "bold"), "  No requests yet."))
    requests = plural(round(total["requests"]), "request")
    if total["failed"]:
        requests += f" ({total['failed']:,.0f} failed)"
    lines = [Text.assemble((heading, "bold"), "  ", (_cost(total), f"bold {color}"), f"  {requests}")]
    if total["cost_partial"]:
        lines.append(Text("The total is partial: – means no known price, and + that it may be more.", "dim"))

    table = Table(box=None, pad_edge=False, show_header=False, expand=True)
    table.add_column(no_wrap=True, overflow="ellipsis", max_width=max(12, width - 52))
    table.add_column(ratio=1)
    for _ in _FIGURE_HEADINGS:
        table.add_column(justify="right", no_wrap=True)
    # Bars show cost only if every model that answered has a price. Otherwise they show tokens.
    all_priced = all(row["cost"] is not None for row in report["by_model"] if row["output_tokens"])
    by_cost = all_priced and bool(total["cost"])
    for group in groups:
        _add_chart(table, group, report[f"by_{group}"], color, by_cost=by_cost)
    return Group(*lines, table)


def _add_chart(table: Table, group: str, rows: Sequence[UsageRow], color: str, *, by_cost: bool) -> None:
    shown = rows[-MAX_DAYS:] if group == "day" else rows[:MAX_ROWS]
    if by_cost:
        sizes = [row["cost"] or 0 for row in shown]
    else:
        sizes = [sum(row[field] for field in _TOKEN_FIELDS) for row in shown]
    headings = ("cost" if by_cost else "tokens", *_FIGURE_HEADINGS)
    table.add_row()
    table.add_row(Text(f"By {group}", "bold"), *(Text(heading, "dim") for heading in headings))
    for row, size in zip(shown, sizes, strict=True):
        figures = (f"{row['requests']:,.0f}", *(tokens(row[field]) for field in _TOKEN_FIELDS), _cost(row))
        table.add_row(Text(_row_name(group, row)), chart_bar(max(sizes), 0, size, color), *map(Text, figures))
    if len(shown) < len(rows):
        table.add_row(Text(f"and {len(rows) - len(shown):,} more", "dim"))


def _cost(row: UsageRow) -> str:
    return dollars(row["cost"], row["cost_partial"])


def _row_name(group: str, row: UsageRow) -> str:
    if group == "session":
        return one_line(f"{row['name'][:8]} {row['title'] or ''}")
    return one_line(row["name"])
