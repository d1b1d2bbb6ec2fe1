"""Otto beside pi, Codex and Mistral Vibe, against one mock. Prints a Markdown table. Linux only."""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import otto
from benchmarks.peers import agents, measures, process_tree, table
from benchmarks.peers.driver import Failed
from benchmarks.peers.install import CACHE, PINNED, install
from benchmarks.peers.mock_model import Mock
from benchmarks.peers.rows import ROWS


def attempt(label, measure, agent, mock):
    try:
        figures = measure(agent, mock)
        print(label, *(f"{name} {value:.4f}" for name, value in figures.items()), sep="  ", file=sys.stderr)
        return figures
    except Failed as failure:
        print(f"{label}  failed: {failure}", file=sys.stderr)
        return failure
    finally:
        process_tree.end_all()


def _gave_up(run):
    return isinstance(run, Failed) or any(isinstance(value, measures.AtLeast) for value in run.values())


def measure_row(name, contenders, mock, runs):
    """By turns, each round starting with another, so that a busy moment falls on all alike."""
    row = ROWS[name]
    results = {who: [] for who in row.contenders if who in contenders}
    order = list(results)
    for number in range(-row.warm_up, runs or row.runs):
        for who in order:
            done = results[who]
            if done and (_gave_up(done[-1]) or (who in row.once and not runs)):
                continue
            label = f"{name} {number + 1 or 'warm-up'}  {who}"
            figures = attempt(label, row.instead.get(who, row.measure), contenders[who], mock)
            if number >= 0:
                done.append(figures)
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
    names, cache = arguments.only or list(ROWS), arguments.cache.resolve()
    if not arguments.without_peers:
        install(cache)
    process_tree.isolate()
    compileall.compile_dir(Path(otto.__file__).parent, quiet=1)
    load, lines = os.getloadavg()[0], []
    with tempfile.TemporaryDirectory() as folder, Mock() as mock:
        contenders = agents.ours(Path(folder), mock.url)
        if not arguments.without_peers:
            contenders |= agents.peers(Path(folder), mock.url, cache)
        for who, agent in contenders.items():
            if any(who in ROWS[name].contenders for name in names):
                attempt(f"warm-up  {who}", measures.hi, agent, mock)
        for name in names:
            results = measure_row(name, contenders, mock, arguments.runs)
            lines += [table.cells(target, results) for target in ROWS[name].targets]
    print(table.head(table.HEADINGS), *map(table.line, lines), sep="\n")
    versions = "".join(f", {name} {version}" for name, (_, version) in PINNED.items())
    print(
        f"\n\\* One run. {os.cpu_count()} cores, {platform.machine()}, load {load:.1f} at the start; "
        f"Python {platform.python_version()}{'' if arguments.without_peers else versions}."
    )


if __name__ == "__main__":
    main()
