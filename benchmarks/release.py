"""Compares start-up and step times with those of another checkout of Otto. Linux only.

python -m benchmarks.release CHECKOUT
"""

import argparse
import compileall
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import agents, measures, process_tree
from benchmarks.peers.mock_model import MockModel

THIS_CHECKOUT = Path(__file__).parents[1]
UNCONFINED = ("--no-verify", "--permissions", "full")
ONE_SETTING = {"OTTO_MAX_MODEL_CALLS": "200"}


def help_time(agent, mock):
    return {"help": measures.time_command(agent, [*agent.chat, "--help"], "otto")}


# Each row has its measure, Otto's flags and more variables.
ROWS = {
    "`otto --help`": (help_time, (), {}),
    "First typed key drawn": (measures.first_key, (), {}),
    "`otto run hi`": (measures.one_shot_run, (), {}),
    "`otto run hi`, with a setting": (measures.one_shot_run, (), ONE_SETTING),
    "A tool step, unconfined": (measures.step_overhead, UNCONFINED, {}),
    "A tool step with the defaults": (measures.step_overhead, (), {}),
}


def otto_from(checkout, home, url, flags, variables):
    """A contender that runs the Otto in `checkout`, with this Python and its libraries."""
    agent = agents.otto_agent(home, url)
    command = [sys.executable, "-P", "-m", "otto", *flags]
    env = agent.env | variables | {"PYTHONPATH": str(checkout)}
    return replace(agent, chat=command, headless=[*command, "run"], env=env)


def median_seconds(measure, contenders, mock, runs):
    """Each contender's median. They take turns after a warm-up, so that both meet the same load."""
    results = defaultdict(list)
    order = list(contenders)
    for _ in range(1 + runs):
        for name in order:
            results[name].extend(measure(contenders[name], mock).values())
            process_tree.kill_all()
        order.reverse()
    return {name: statistics.median(seconds[1:]) for name, seconds in results.items()}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.release", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other checkout, such as one of the last release")
    parser.add_argument("--runs", type=int, default=21, help="runs of each row [default: %(default)s]")
    arguments = parser.parse_args()
    checkouts = {"this": THIS_CHECKOUT, "other": arguments.checkout.resolve()}
    if not (checkouts["other"] / "otto" / "__main__.py").is_file():
        parser.error(f"{arguments.checkout} is not a checkout of Otto")
    process_tree.isolate()
    for checkout in checkouts.values():
        compileall.compile_dir(checkout / "otto", quiet=1)
    print("| Measure | This checkout | The other | Ratio |\n|---|---|---|---|")
    for label, (measure, flags, variables) in ROWS.items():
        with tempfile.TemporaryDirectory() as folder, MockModel() as mock:
            contenders = {
                name: otto_from(checkout, Path(folder) / name, mock.url, flags, variables)
                for name, checkout in checkouts.items()
            }
            medians = median_seconds(measure, contenders, mock, arguments.runs)
        this, other = medians["this"], medians["other"]
        print(f"| {label} | {this * 1000:.1f} ms | {other * 1000:.1f} ms | {this / other:.2f} |", flush=True)


if __name__ == "__main__":
    main()
