"""Measures Otto, pi, Codex and Mistral Vibe against one mock model, and prints a Markdown table. Linux
only.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import otto
from benchmarks.peers import agents, measures, process_tree, table
from benchmarks.peers.driver import AgentFailed
from benchmarks.peers.install import CACHE, PINNED, install
from benchmarks.peers.mock_model import MockModel
from benchmarks.peers.rows import ROWS


def run_measure(label, measure, agent, mock):
    """Run one measure once. Returns its figures by name, or the `AgentFailed` that ended it."""
    try:
        figures = measure(agent, mock)
        print(label, *(f"{name} {value:.4f}" for name, value in figures.items()), sep="  ", file=sys.stderr)
        return figures
    except AgentFailed as failure:
        print(f"{label}  failed: {failure}", file=sys.stderr)
        return failure
    finally:
        process_tree.kill_all()


def _failed_or_timed_out(run):
    return isinstance(run, AgentFailed) or any(isinstance(value, measures.AtLeast) for value in run.values())


def measure_row(name, contenders, mock, runs):
    """Run a row's measure on each of its contenders, and return each contender's list of results.

    The contenders take turns, and each round starts with a different one, so that all meet the same load.
    """
    row = ROWS[name]
    results = {contender: [] for contender in row.contenders if contender in contenders}
    order = list(results)
    # Round -1 is the warm-up, whose results are dropped.
    first_round = -1 if row.warm_up else 0
    for number in range(first_round, runs or row.runs):
        for contender in order:
            earlier_runs = results[contender]
            if earlier_runs and (
                _failed_or_timed_out(earlier_runs[-1]) or (contender in row.run_once and not runs)
            ):
                continue
            label = f"{name} {number + 1 or 'warm-up'}  {contender}"
            figures = run_measure(
                label, row.replacement_measures.get(contender, row.measure), contenders[contender], mock
            )
            if number >= 0:
                earlier_runs.append(figures)
        order.append(order.pop(0))
    return results


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--only", action="append", choices=ROWS, help="one row; repeatable")
    parser.add_argument("--runs", type=int, help="runs of every contender [default: 5, or 3 for slow rows]")
    parser.add_argument("--without-peers", action="store_true", help="only Otto and the bare programs")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the peers go [default: %(default)s]")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be 1 or more")
    names = arguments.only or list(ROWS)
    cache = arguments.cache.resolve()
    if not arguments.without_peers:
        install(cache)
    process_tree.isolate()
    compileall.compile_dir(Path(otto.__file__).parent, quiet=1)
    load = os.getloadavg()[0]
    lines = []
    with tempfile.TemporaryDirectory() as folder, MockModel() as mock:
        contenders = agents.otto_and_baselines(Path(folder), mock.url)
        if not arguments.without_peers:
            contenders |= agents.peer_agents(Path(folder), mock.url, cache)
        for contender, agent in contenders.items():
            if any(contender in ROWS[name].contenders for name in names):
                run_measure(f"warm-up  {contender}", measures.one_shot_run, agent, mock)
        for name in names:
            results = measure_row(name, contenders, mock, arguments.runs)
            lines += [table.row_cells(target, results) for target in ROWS[name].targets]
    print(table.format_header(table.HEADINGS), *map(table.format_row, lines), sep="\n")
    versions = "".join(f", {name} {version}" for name, (_, version) in PINNED.items())
    print(
        f"\n\\* One run. {os.cpu_count()} cores, {platform.machine()}, load {load:.1f} at the start; "
        f"Python {platform.python_version()}{'' if arguments.without_peers else versions}."
    )


if __name__ == "__main__":
    main()
