"""The flags that every benchmark takes, and running one. `--help` imports this module."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from otto.cli.flags import parse_model

if TYPE_CHECKING:
    from otto.core.messages import Json
    from otto.evals.benchmark import Benchmark

F = TypeVar("F", bound=Callable[..., Any])

_COUNT = click.IntRange(1, 100_000)


def eval_flags(command: F) -> F:
    flags = [
        click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Use this model in every seat."),
        click.option("--no-verify", is_flag=True, help="No criteria, judge, finishing holds or lessons."),
        click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks."),
        click.option("--task", "only", multiple=True, metavar="ID", help="Only this task. Repeatable."),
        click.option("--trials", type=click.IntRange(1, 100), default=1, metavar="N", help="Tries a task."),
        click.option("--split", type=click.Choice(["dev", "holdout"]), help="Only that part, with lessons."),
        click.option("--max-seconds", type=click.FloatRange(1, 1e7), metavar="S", help="Time for a trial."),
        click.option("--max-calls", type=_COUNT, metavar="N", help="Model calls for a trial."),
        click.option(
            "--permissions", type=click.Choice(["auto", "full"]), default="auto", help="full: no sandbox."
        ),
        click.option("--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Trials at once."),
        click.option("--scheduler", metavar="ADDRESS", help="Run trials on this Dask cluster."),
        click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            metavar="FOLDER",
            help="Keep the results here, and go on with what is there. [default: in ./otto-evals]",
        ),
        click.option("--retry-failures", is_flag=True, help="With --out, rerun trials that broke down."),
        click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object."),
    ]
    for flag in reversed(flags):
        command = flag(command)
    return command


def run_benchmark(benchmark: "Benchmark", flags: dict[str, Any]) -> "Json":
    """Run it with a progress bar on stderr, and print its report."""
    import json
    from dataclasses import fields

    from otto.core.text import printable
    from otto.evals.plan import RunOptions
    from otto.evals.progress import progress_bar
    from otto.evals.report_text import lines
    from otto.evals.runner import run
    from otto.runtime import event_loop

    given = {field.name: flags[field.name] for field in fields(RunOptions) if field.name in flags}
    model = None if flags["model"] is None else str(parse_model(flags["model"]))
    given.update(model=model, verify=not flags["no_verify"])
    choices = RunOptions(**given)
    try:
        with progress_bar(benchmark.name) as progress:
            report = event_loop.run(run(benchmark, choices, dict(os.environ), progress))
    except KeyboardInterrupt:
        click.echo("otto: Stopped. The same command goes on from here.", err=True)
        sys.exit(130)
    text = json.dumps(report) if flags["as_json"] else "\n".join([*benchmark.lines(report), *lines(report)])
    click.echo(printable(text))
    return report
