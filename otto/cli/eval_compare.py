"""The `otto eval-compare` command, which runs two agents on the same tasks and compares the results.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.eval_flags import RESUME_HINT, out_flag, permissions_flag
from otto.cli.flags import parse_model

if TYPE_CHECKING:
    from otto.core.messages import Json


_EXIT_INTERRUPTED = 130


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
@click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="The model that both agents use.")
@click.option("--no-verify", is_flag=True, help="Pass --no-verify to each agent that is an Otto.")
@permissions_flag
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N tasks.")
@click.option("--task", "only", multiple=True, metavar="ID", help="Only this task. Repeatable.")
@click.option(
    "--max-seconds", type=click.FloatRange(1, 1e7), metavar="S", help="Time limit for one agent on one task."
)
@click.option("--seed", type=int, default=0, metavar="N", help="The seed for the order of the runs.")
@click.option(
    "--clock", metavar="TIME", help="The time that the agents are told, in ISO 8601. [default: now]"
)
@click.option("--same", is_flag=True, help="Allow two identical agents, to measure the noise.")
@out_flag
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
    from otto.evals.compare.report_text import comparison_lines
    from otto.evals.compare.saved_reports import compare_reports

    if not reports:
        report, exit_code = _run_comparison((before, after), flags)
    elif any(context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE for name in flags):
        raise click.UsageError("--reports runs nothing, so it takes no flag but --json.")
    else:
        report = compare_reports(Path(before), Path(after))
        exit_code = 0
    click.echo(printable(json.dumps(report) if as_json else "\n".join(comparison_lines(report))))
    if exit_code:
        raise SystemExit(exit_code)


def _run_comparison(agents: tuple[str, str], flags: dict[str, Any]) -> tuple["Json", int]:
    """Run both agents. Return the report and the exit code, which is 1 if an agent changed during the run."""
    import os
    from datetime import datetime

    from otto.evals.compare.comparison import AgentComparison, ComparisonOptions
    from otto.evals.options import RunOptions
    from otto.evals.progress import progress_bar
    from otto.runtime import event_loop

    try:
        clock = None if flags["clock"] is None else datetime.fromisoformat(flags["clock"])
    except ValueError:
        raise click.UsageError("Write --clock as 2030-01-31, or as 2030-01-31T09:00:00+01:00.") from None
    model = None if flags["model"] is None else str(parse_model(flags["model"]))
    given = {name: flags[name] for name in ("limit", "only", "max_seconds", "permissions", "out")}
    run_options = RunOptions(model, not flags["no_verify"], **given)
    options = ComparisonOptions(
        agents, flags["tasks"], run_options, seed=flags["seed"], clock=clock, allow_same=flags["same"]
    )
    comparison = event_loop.run(AgentComparison.plan(options, dict(os.environ)))
    try:
        with progress_bar("compare") as progress:
            event_loop.run(comparison.run(progress))
    except KeyboardInterrupt:
        click.echo(RESUME_HINT, err=True)
        return comparison.report(), _EXIT_INTERRUPTED
    return comparison.report(), 1 if comparison.changed_sides else 0
