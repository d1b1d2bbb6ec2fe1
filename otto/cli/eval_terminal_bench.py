"""The `otto eval-terminal-bench` command, which runs the Terminal-Bench benchmark.

Harbor, the benchmark's own test harness, runs the tasks in containers and grades them.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import sys
from pathlib import Path
from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark
from otto.cli.flags import EXISTING_FILE


@click.command("eval-terminal-bench")
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dataset", metavar="NAME[@VERSION]", help="A data set for Harbor to fetch.")
@click.option(
    "--registry",
    type=EXISTING_FILE,
    help="Look --dataset up in this registry.json.",
)
@click.option(
    "--engine",
    type=click.Choice(["docker", "podman"]),
    default="docker",
    show_default=True,
    help="The container engine.",
)
@click.option(
    "--harbor-python", metavar="PYTHON", help="A Python that has Harbor and Otto. [default: Otto's own]"
)
@eval_flags
def eval_terminal_bench(
    folder: Path | None,
    dataset: str | None,
    registry: Path | None,
    engine: str,
    harbor_python: str | None,
    **flags: Any,
) -> None:
    """Run Terminal-Bench, or other Harbor tasks, graded by Harbor.

    FOLDER is a task, or a folder of tasks.
    """
    import asyncio

    from otto.core.errors import ConfigError
    from otto.evals.harbor.benchmark import TerminalBench

    if bool(folder) == bool(dataset) or (registry and not dataset):
        raise ConfigError("Name either a folder of tasks, or a data set, as in --dataset terminal-bench@2.0.")
    if sys.platform == "win32":
        raise ConfigError("This needs Linux or macOS. On Windows, use WSL.")
    python = harbor_python or sys.executable
    benchmark = asyncio.run(TerminalBench.find(python, engine, folder, dataset, registry))
    run_benchmark(benchmark, flags)
