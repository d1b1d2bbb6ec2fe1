"""The `otto eval-claw` command, which runs the Claw-Eval benchmark.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from pathlib import Path
from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark
from otto.cli.flags import EXISTING_FILE, parse_model


# The agent has no file or command tools here. The permission mode `full` only avoids approval questions that
# nobody could answer.
@click.command("eval-claw", context_settings={"default_map": {"permissions": "full"}})
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--judge", required=True, metavar="ENDPOINT:MODEL", help="The model that Claw-Eval's graders use."
)
@click.option(
    "--python",
    type=EXISTING_FILE,
    help="A Python with Claw-Eval's dependencies. [default: the one in CHECKOUT/.venv, or Otto's own]",
)
@click.option("--live-web", is_flag=True, help="Also run tasks whose service searches the real web.")
@eval_flags
def eval_claw(checkout: Path, judge: str, python: Path | None, live_web: bool, **flags: Any) -> None:
    """Run Claw-Eval's tasks, with its mock services and graders.

    CHECKOUT is a clone of github.com/claw-eval/claw-eval, whose code runs with your rights. Writes to its
    services are approved in advance; with --permissions auto they are denied.
    """
    from otto.evals.claw.benchmark import ClawBenchmark
    from otto.evals.claw.checkout import ClawCheckout

    claw_checkout = ClawCheckout.locate(checkout, python)
    run_benchmark(ClawBenchmark(claw_checkout, str(parse_model(judge)), live_web, flags["only"]), flags)
