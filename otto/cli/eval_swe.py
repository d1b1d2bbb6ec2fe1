"""The `otto eval-swe` command, which runs the SWE-bench benchmark.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

from pathlib import Path
from typing import Any

import click

from otto.cli.eval_flags import eval_flags, run_benchmark
from otto.cli.flags import EXISTING_FILE


@click.command("eval-swe")
@click.argument("dataset", default="SWE-bench/SWE-bench_Verified")
@click.option("--control", is_flag=True, help="Check the untouched repositories instead. Needs no model.")
@click.option(
    "--dataset-split",
    default="test",
    show_default=True,
    metavar="NAME",
    help="The split to read from a named or saved data set.",
)
@click.option(
    "--engine",
    type=click.Choice(["docker", "podman"]),
    help="The container engine. [default: the first that answers]",
)
@click.option(
    "--grader-python",
    type=EXISTING_FILE,
    help="A Python that has swebench. [default: Otto's own]",
)
@click.option(
    "--emulated-scale",
    type=click.IntRange(1, 100),
    default=4,
    show_default=True,
    metavar="N",
    help="Multiply time limits by this for an emulated image.",
)
@click.option(
    "--test-seconds",
    type=click.IntRange(1, 86_400),
    default=1800,
    show_default=True,
    metavar="S",
    help="Time limit for the grader's tests.",
)
@click.option("--offline", is_flag=True, help="Pull no image, and give the grader's tests no network.")
@eval_flags
def eval_swe(
    dataset: str,
    control: bool,
    dataset_split: str,
    engine: str | None,
    grader_python: Path | None,
    emulated_scale: int,
    test_seconds: int,
    offline: bool,
    **flags: Any,
) -> None:
    """Run SWE-bench Verified in its own images, graded by the swebench package.

    DATASET is a name on Hugging Face, a .json, .jsonl or .parquet file, or a saved data set's folder.
    With --control, exits 1 unless every repository fails the bug's tests and passes the rest.
    """
    from otto.evals.swe.benchmark import SweBenchmark, SweControlBenchmark
    from otto.evals.swe.engine import ContainerEngine
    from otto.evals.swe.grader import SweGrader

    grader = SweGrader.find(grader_python)
    benchmark_class = SweControlBenchmark if control else SweBenchmark
    benchmark = benchmark_class(
        dataset, dataset_split, ContainerEngine.find(engine), grader, emulated_scale, test_seconds, offline
    )
    report = run_benchmark(benchmark, flags)
    if control and report["passed"] < report["total"]:
        raise SystemExit(1)
