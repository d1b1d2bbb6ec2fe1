"""Formats the measured figures as a Markdown table, and says whether each target was met."""

import operator
import statistics

from benchmarks.peers.driver import AgentFailed
from benchmarks.peers.measures import AtLeast
from benchmarks.peers.rows import PEERS

HEADINGS = ("Measure", "Otto", "With defaults", "Baseline", *PEERS, "Ratio", "Target", "Result")
# For each unit, the factor that converts a figure to it, and the number format.
_UNITS = {"s": (1, ".2f"), "ms": (1000, ".1f"), "%": (100, ".2f"), "MB": (1, ".0f")}


def format_row(cells):
    return f"| {' | '.join(cells)} |"


def format_header(headings):
    return f"{format_row(headings)}\n{'|---' * len(headings)}|"


def _median_figure(runs, name):
    """The median of a figure. If any run failed or timed out, the result says so, to keep that visible."""
    if failures := [run for run in runs if isinstance(run, AgentFailed)]:
        return failures[0]
    values = [run[name] for run in runs if name in run]
    if not values:
        return None
    median = statistics.median(values)
    return AtLeast(median) if any(isinstance(value, AtLeast) for value in values) else median


def _format_figure(value, unit):
    if value is None:
        return "–"
    if isinstance(value, AgentFailed):
        first_line = str(value).partition("\n")[0]
        return f"failed ({first_line})"
    factor, number_format = _UNITS[unit]
    text = f"{value * factor:,{number_format}} {unit}"
    return f"> {text} (timed out)" if isinstance(value, AtLeast) else text


def row_cells(target, results):
    """The cells of a target's line, in the order of `HEADINGS`. `results` has each contender's runs."""

    def figure(contender, name=target.figure):
        return _median_figure(results.get(contender, ()), name)

    def cell(contender, name=target.figure):
        value = figure(contender, name)
        text = _format_figure(value, target.unit)
        ran_once = isinstance(value, float) and len(results[contender]) == 1
        return f"{text}\\*" if ran_once else text

    ours = figure(target.contender)
    baselines = [figure(*baseline) for baseline in target.baselines]
    ratio = "–"
    result = "not measured"
    if isinstance(ours, AgentFailed | AtLeast):
        result = "MISSED"
    elif all(isinstance(baseline, float) for baseline in baselines):
        value = target.compare(ours, min(baselines)) if baselines else ours
        result = "met" if target.is_met(value, target.limit) else "MISSED"
        if baselines:
            ratio = f"{value * 1000:+.1f} ms" if target.compare is operator.sub else f"{value:.2f}×"
    # Each peer has its own column, so the "Baseline" column shows the first baseline that is not a peer.
    shown_baseline = next((baseline for baseline in target.baselines if baseline[0] not in PEERS), ("bare",))
    figures = (cell(target.contender), cell("defaults"), cell(*shown_baseline), *map(cell, PEERS))
    return (target.title, *figures, ratio, target.description, result)
