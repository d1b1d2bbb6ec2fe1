"""What fills the model's window."""

from collections.abc import Sequence
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from otto.context.builder import RequestBuilder
from otto.context.compaction import FULL_SHARE
from otto.core.entries import Entry
from otto.core.text import one_line, plural, tokens
from otto.presentation.bars import chart_bar

ContextReport = dict[str, Any]


def tokens_in_use(entries: Sequence[Entry]) -> int:
    """As last reported, which is quick to find. 0 if nothing was."""
    for entry in reversed(entries):
        if entry.kind == "compaction":
            return int(entry.body["after"])
        if entry.kind == "reply" and (usage := entry.body["usage"])["input_tokens"]:
            return int(usage["input_tokens"] + usage["output_tokens"])
    return 0


def context_report(entries: Sequence[Entry], model: str, window: int) -> ContextReport:
    context = RequestBuilder(entries)
    window = context.state.window(model, window)
    fixed = context.fixed_size * context.ratio
    return {
        "model": model,
        "window": window,
        "used": context.tokens if entries else 0,
        "shares": {
            name: round(size * context.ratio) for name, size in context.size_by_part.items() if entries
        },
        "compacts_at": round(fixed + FULL_SHARE * (window - fixed)),
        "compactions": sum(entry.kind == "compaction" for entry in entries),
    }


def draw_context(report: ContextReport, color: str) -> Group:
    window, used = report["window"], report["used"]
    table = Table(box=None, pad_edge=False, show_header=False, expand=True)
    table.add_column(no_wrap=True)
    table.add_column(ratio=1)
    table.add_column(justify="right", no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    # The bars lie end to end across the window.
    begin = 0
    for name, size in {**report["shares"], "free": max(0, window - used)}.items():
        share = chart_bar(max(window, used), begin, begin + size, "bright_black" if name == "free" else color)
        table.add_row(Text(name), share, Text(tokens(size)), Text(f"{size / window:.0%}"))
        begin += size
    heading = Text.assemble(
        (f"{tokens(used)} of {tokens(window)} tokens", "bold"), f"  {one_line(report['model'])}"
    )
    so_far = plural(report["compactions"], "compaction")
    note = f"Estimates. Otto compacts at {tokens(report['compacts_at'])}; {so_far} so far."
    return Group(heading, Text(), table, Text(), Text(note, "dim"))
