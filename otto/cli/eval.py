"""The `otto eval` command, which scores Otto on tasks whose checkers the agent can't see.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from pathlib import Path
from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark


@click.command("eval")
@click.argument("folders", nargs=-1, metavar="[FOLDER]...", type=click.Path(path_type=Path))
@click.option(
    "--self-check", is_flag=True, help="Test the tasks' checkers, with no model. Exits 1 if one is faulty."
)
@eval_flags
def eval_tasks(folders: tuple[Path, ...], self_check: bool, **flags: Any) -> None:
    """Score the agent on tasks with hidden checkers.

    Without a FOLDER it runs Otto's own tasks. A FOLDER is one task (prompt.txt, setup.sh and check.sh),
    or a folder of them.
    """
    from otto.evals.tasks.benchmark import FolderBenchmark
    from otto.evals.tasks.folders import find_task_folders

    found = tuple(find_task_folders(folders))
    confined = flags["permissions"] != "full"
    if self_check:
        # The scripts of Otto's own tasks are trusted, and they start sooner without a sandbox.
        _run_self_check(found, confined and bool(folders), flags)
    else:
        run_benchmark(FolderBenchmark(found, confined), flags)


def _run_self_check(folders: tuple[Path, ...], confined: bool, flags: dict[str, Any]) -> None:
    """Test the tasks' checkers without a model. With `confined`, use the sandbox if there is one."""
    import json
    import os

    from otto.core.text import printable
    from otto.evals.options import RunOptions
    from otto.evals.plan import select_tasks
    from otto.evals.progress import progress_bar
    from otto.evals.tasks.benchmark import FolderBenchmark
    from otto.evals.tasks.scripts import available_sandbox
    from otto.evals.tasks.self_check import check_checkers, self_check_lines
    from otto.runtime import event_loop

    # No code written by a model runs here, so a machine with no sandbox can run it too.
    benchmark = FolderBenchmark(folders, confined and available_sandbox().name != "none")
    tasks = select_tasks(
        benchmark.load(), RunOptions(limit=flags["limit"], only=flags["only"], split=flags["split"])
    )
    jobs = flags["jobs"]
    if click.get_current_context().get_parameter_source("jobs") is click.core.ParameterSource.DEFAULT:
        jobs = min(8, os.cpu_count() or 1)
    with progress_bar("self-check") as progress:
        report = event_loop.run(check_checkers(benchmark, tasks, jobs, progress))
    click.echo(printable(json.dumps(report) if flags["as_json"] else "\n".join(self_check_lines(report))))
    if report["passed"] < report["total"]:
        raise SystemExit(1)
