"""The `otto eval-memory` command, which measures recall on LoCoMo, a data set of long conversations.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark


@click.command("eval-memory")
@click.argument("file", required=False)
@click.option(
    "--embedder",
    type=click.Choice(["local", "off"]),
    default="local",
    show_default=True,
    help="With off, recall matches by keywords only.",
)
@click.option("--bare", is_flag=True, help="Leave out dates and image captions.")
@click.option("--details", is_flag=True, help="Print each question's evidence next to what recall found.")
@eval_flags
def eval_memory(file: str | None, embedder: str, bare: bool, details: bool, **flags: Any) -> None:
    """Measure recall on LoCoMo conversations. Needs no chat model.

    FILE defaults to $OTTO_TEST_DATA/locomo/locomo-first-five.json. --limit counts questions.
    Exits 1 if compaction never ran, as the scores then show nothing.
    """
    import os
    from pathlib import Path

    from otto.core.errors import ConfigError
    from otto.evals.memory.benchmark import MemoryBenchmark
    from otto.evals.memory.locomo import read_locomo

    data_folder = os.environ.get("OTTO_TEST_DATA")
    if not file and data_folder:
        file = str(Path(data_folder, "locomo", "locomo-first-five.json"))
    if not file:
        raise ConfigError("Name a LoCoMo JSON file, or set OTTO_TEST_DATA to the folder that holds locomo/.")
    benchmark = MemoryBenchmark(read_locomo(Path(file), bare=bare), embedder, flags.pop("limit"), details)
    if not run_benchmark(benchmark, flags)["compactions"]:
        click.echo(
            "otto: Compaction never ran, so these scores show nothing. Use longer conversations.", err=True
        )
        raise SystemExit(1)
