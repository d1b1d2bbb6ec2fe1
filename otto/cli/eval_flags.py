"""The flags that the `otto eval` commands share, and the function that runs a benchmark with them.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.flags import NO_VERIFY_HELP, Callback, add_flags, parse_model

if TYPE_CHECKING:
    from otto.core.messages import Json
    from otto.evals.benchmark import Benchmark

RESUME_HINT = "otto: Stopped. Run the same command again to continue."

permissions_flag = click.option(
    "--permissions",
    type=click.Choice(["auto", "full"]),
    default="auto",
    help="With full, the agent runs without a sandbox.",
)
out_flag = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep the results here, and continue any run that is already here. [default: in ./otto-evals]",
)


def eval_flags(command: Callback) -> Callback:
    """A decorator that adds the flags of every benchmark."""
    flags = [
        click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Use this model in every seat."),
        click.option("--no-verify", is_flag=True, help=NO_VERIFY_HELP),
        click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks."),
        click.option("--task", "only", multiple=True, metavar="ID", help="Only this task. Repeatable."),
        click.option(
            "--trials", type=click.IntRange(1, 100), default=1, metavar="N", help="Run each task N times."
        ),
        click.option(
            "--split",
            type=click.Choice(["dev", "holdout"]),
            help="Run only this part of the tasks, with lessons on.",
        ),
        click.option(
            "--max-seconds", type=click.FloatRange(1, 1e7), metavar="S", help="Time limit for each trial."
        ),
        click.option(
            "--max-calls",
            type=click.IntRange(1, 100_000),
            metavar="N",
            help="Limit each trial to N model calls.",
        ),
        permissions_flag,
        click.option(
            "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Run N trials at once."
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Run trials on this Dask cluster."),
        out_flag,
        click.option(
            "--retry-failures", is_flag=True, help="With --out, rerun the trials that ended in an error."
        ),
        click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object."),
    ]
    return add_flags(command, flags)


def run_benchmark(benchmark: "Benchmark", flags: dict[str, Any]) -> "Json":
    """Run the benchmark with a progress bar on stderr. Print its report, and return it."""
    import json
    from dataclasses import fields

    from otto.core.text import printable
    from otto.evals.options import RunOptions
    from otto.evals.progress import progress_bar
    from otto.evals.report_text import report_lines
    from otto.evals.runner import run_evaluation
    from otto.runtime import event_loop

    values = {field.name: flags[field.name] for field in fields(RunOptions) if field.name in flags}
    model = None if flags["model"] is None else str(parse_model(flags["model"]))
    values.update(model=model, verify=not flags["no_verify"])
    options = RunOptions(**values)
    try:
        with progress_bar(benchmark.name) as progress:
            report = event_loop.run(run_evaluation(benchmark, options, dict(os.environ), progress))
    except KeyboardInterrupt:
        click.echo(RESUME_HINT, err=True)
        sys.exit(130)
    if flags["as_json"]:
        text = json.dumps(report)
    else:
        text = "\n".join([*benchmark.extra_report_lines(report), *report_lines(report)])
    click.echo(printable(text))
    return report
