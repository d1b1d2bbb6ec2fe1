"""The progress bar that a benchmark run shows on stderr."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from otto.core.messages import Json
from otto.core.text import one_line

# A function that is called with the results of the finished trials, which are called rows, and the number of
# trials in the whole run.
ProgressCallback = Callable[[Sequence[Json], int], None]

# A benchmark calls a success "passed", and `otto eval-compare` calls it "correct".
_SUCCESSES = ("passed", "correct")


@contextmanager
def progress_bar(name: str) -> Iterator[ProgressCallback]:
    """Show a bar, and yield the function that updates it. Without a terminal, print a line for each trial."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Progress(
        TextColumn(name),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        bar_id = bar.add_task("", total=None)

        def update(rows: Sequence[Json], total: int) -> None:
            passed = sum(row["outcome"] in _SUCCESSES for row in rows)
            bar.update(bar_id, completed=len(rows), total=total, description=f"{passed} passed")
            if rows and not console.is_terminal:
                console.print(f"{len(rows)}/{total} {one_line(rows[-1]['task'], 60)}: {rows[-1]['outcome']}")

        yield update
