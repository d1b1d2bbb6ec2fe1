"""The `otto eval-compaction` command, which checks that the user's constraints survive compaction.

A constraint is an instruction that the user gave earlier in the conversation.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import sys
from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark


@click.command("eval-compaction")
@click.option(
    "--turns",
    type=click.IntRange(8, 100_000),
    multiple=True,
    help="The length of a replayed conversation. Repeatable. [default: 120 and 400]",
)
@click.option(
    "--window",
    type=click.IntRange(4096),
    multiple=True,
    metavar="TOKENS",
    help="The size of the context window. Repeatable. [default: 8K, 16K, 32K and 64K]",
)
@eval_flags
def eval_compaction(turns: tuple[int, ...], window: tuple[int, ...], **flags: Any) -> None:
    """Check that constraints survive compaction. Needs no model.

    Exits 1 if a constraint is lost, or if a replay never compacted and so shows nothing.
    """
    from otto.evals.compaction import DEFAULT_TURNS, DEFAULT_WINDOWS, CompactionBenchmark

    report = run_benchmark(CompactionBenchmark(turns or DEFAULT_TURNS, window or DEFAULT_WINDOWS), flags)
    sys.exit(0 if report["passed"] == report["total"] else 1)
