"""The `otto eval-hle` command, which runs the Humanity's Last Exam benchmark.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark
from otto.cli.flags import parse_model


@click.command("eval-hle")
@click.argument("dataset", default="cais/hle")
@click.option("--judge", required=True, metavar="ENDPOINT:MODEL", help="The model that marks the answers.")
@click.option("--text-only", is_flag=True, help="Skip the questions that have images.")
@click.option("--web", is_flag=True, help="Let the agent search and browse. It may then find the answers.")
@eval_flags
def eval_hle(dataset: str, judge: str, text_only: bool, web: bool, **flags: Any) -> None:
    """Run Humanity's Last Exam: the model alone against the agent.

    DATASET is a name on Hugging Face, or a .parquet, .jsonl or .json file. The default, cais/hle, is
    gated: accept its terms on its page, and set HF_TOKEN to a token of that account.
    """
    from otto.evals.hle.benchmark import HleBenchmark

    run_benchmark(HleBenchmark(dataset, str(parse_model(judge)), text_only, web), flags)
