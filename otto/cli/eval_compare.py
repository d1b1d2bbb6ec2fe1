"""`otto eval-compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.flags import parse_model

if TYPE_CHECKING:
    from otto.core.messages import Json


@click.command("eval-compare")
@click.argument("before")
@click.argument("after")
@click.option("--reports", is_flag=True, help="BEFORE and AFTER are finished runs of another benchmark.")
@click.option(
    "--tasks",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A folder of tasks, or a file of questions. Repeatable. [default: Otto's own]",
)
@click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="The model of both arms.")
@click.option("--no-verify", is_flag=True, help="Pass --no-verify to each arm that is an Otto.")
@click.option("--permissions", type=click.Choice(["auto", "full"]), default="auto", help="full: no sandbox.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks.")
@click.option("--task", "only", multiple=True, metavar="ID", help="Only this task. Repeatable.")
@click.option("--max-seconds", type=click.FloatRange(1, 1e7), metavar="S", help="Time for a row.")
@click.option("--seed", type=int, default=0, metavar="N", help="Decides the order.")
@click.option("--clock", metavar="TIME", help="What the arms are told it is, in ISO 8601. [default: now]")
@click.option("--same", is_flag=True, help="Allow two arms that are the same, to measure the noise.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep the results here, and go on with what is there. [default: in ./otto-evals]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@click.pass_context
def eval_compare(
    context: click.Context, /, before: str, after: str, reports: bool, as_json: bool, **flags: Any
) -> None:
    """Run two agents on the same tasks, and pair the results.

    BEFORE and AFTER are each a checkout of Otto, a virtual environment with it, a command line in quotes,
    or a .toml file that describes one. Another agent gets the prompt on stdin, or in place of {prompt}.

    \b
    otto eval-compare ../otto-main . -m ENDPOINT:MODEL
    otto eval-compare otto 'agent --print {prompt}' --tasks questions.jsonl
    otto eval-compare --reports otto-evals/RUN-1 otto-evals/RUN-2
    """
    import json

    from otto.core.text import printable
    from otto.evals.compare.reports import compare_reports
    from otto.evals.compare.text import lines

    if not reports:
        report, code = _run((before, after), flags)
    elif any(context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE for name in flags):
        raise click.UsageError("--reports runs nothing, so it takes no flag but --json.")
    else:
        report, code = compare_reports(Path(before), Path(after)), 0
    click.echo(printable(json.dumps(report) if as_json else "\n".join(lines(report))))
    if code:
        raise SystemExit(code)


def _run(arms: tuple[str, str], flags: dict[str, Any]) -> tuple["Json", int]:
    import os
    from datetime import datetime

    from otto.evals.compare.comparison import Comparison, ComparisonOptions
    from otto.evals.plan import RunOptions
    from otto.evals.progress import progress_bar
    from otto.runtime import event_loop

    try:
        clock = None if flags["clock"] is None else datetime.fromisoformat(flags["clock"])
    except ValueError:
        raise click.UsageError("Write --clock as 2030-01-31, or as 2030-01-31T09:00:00+01:00.") from None
    model = None if flags["model"] is None else str(parse_model(flags["model"]))
    given = {name: flags[name] for name in ("limit", "only", "max_seconds", "permissions", "out")}
    choices = RunOptions(model, not flags["no_verify"], **given)
    wishes = ComparisonOptions(arms, flags["tasks"], choices, flags["seed"], clock, flags["same"])
    comparison = event_loop.run(Comparison.plan(wishes, dict(os.environ)))
    try:
        with progress_bar("compare") as progress:
            event_loop.run(comparison.run(progress))
    except KeyboardInterrupt:
        click.echo("otto: Stopped. The same command goes on from here.", err=True)
        return comparison.report(), 130
    return comparison.report(), int(bool(comparison.changed))
