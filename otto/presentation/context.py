"""The report of what fills the model's context window, for `/context`."""

from collections.abc import Sequence
from typing import TypedDict

from rich.console import Group
from rich.table import Table
from rich.text import Text

from otto.context.builder import RequestBuilder
from otto.context.compaction import FULL_SHARE
from otto.core.entries import Entry, newest_first
from otto.core.text import one_line, plural, tokens
from otto.presentation.bars import chart_bar


class ContextReport(TypedDict):
    """How full a model's context window is. Sizes are estimates, in tokens."""

    model: str
    window: int
    used: int
    # The size of each part of the request, by the part's name.
    shares: dict[str, int]
    # The size at which Otto compacts the conversation.
    compacts_at: int
    # How many compactions the session has had.
    compactions: int


def tokens_in_use(entries: Sequence[Entry]) -> int:
    """The conversation's size in tokens at the latest reply or compaction, or 0 if there is neither.

    This is much quicker than `context_report`.
    """
    for entry in newest_first(entries):
        if entry.kind == "compaction":
            return entry.body["after"]
        if entry.kind == "reply":
            usage = entry.body["usage"]
            if usage["input_tokens"]:
                return usage["input_tokens"] + usage["output_tokens"]
    return 0


def context_report(entries: Sequence[Entry], model: str, window: int) -> ContextReport:
    """Estimate how much of the window the next request would use.

    `window` is the size that is stated for the model. If the session uses a lower one, so does the report.
    """
    builder = RequestBuilder(entries)
    window = builder.state.window(model, window)
    fixed_tokens = builder.fixed_size * builder.ratio
    return {
        "model": model,
        "window": window,
        "used": builder.tokens if entries else 0,
        "shares": {
            name: round(size * builder.ratio) for name, size in builder.size_by_part.items() if entries
        },
        "compacts_at": round(fixed_tokens + FULL_SHARE * (window - fixed_tokens)),
        "compactions": sum(entry.kind == "compaction" for entry in entries),
    }


def draw_context(report: ContextReport, color: str) -> Group:
    window = report["window"]
    used = report["used"]
    table = Table(box=None, pad_edge=False, show_header=False, expand=True)
    table.add_column(no_wrap=True)
    table.add_column(ratio=1)
    table.add_column(justify="right", no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    # Each bar starts where the one above it ends, so that together they span the window.
    begin = 0
    for name, size in {**report["shares"], "free": max(0, window - used)}.items():
        bar = chart_bar(max(window, used), begin, begin + size, "bright_black" if name == "free" else color)
        table.add_row(Text(name), bar, Text(tokens(size)), Text(f"{size / window:.0%}"))
        begin += size
    heading = Text.assemble(
        (f"{tokens(used)} of {tokens(window)} tokens", "bold"), f"  {one_line(report['model'])}"
    )
    compactions = plural(report["compactions"], "compaction")
    threshold = tokens(report["compacts_at"])
    note = f"Sizes are estimates. Otto compacts at {threshold} tokens; {compactions} so far."
    return Group(heading, Text(), table, Text(), Text(note, "dim"))
