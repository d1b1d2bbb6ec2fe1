"""The options of a benchmark run, as given on the command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from otto.core.messages import ModelRef
from otto.core.options import Permissions

# A split is one of two fixed parts of a benchmark's tasks. On the "dev" tasks, Otto learns lessons. On the
# "holdout" tasks, it uses those lessons but learns no new ones.
Split = Literal["dev", "holdout"]


@dataclass(frozen=True)
class RunOptions:
    """The flags that every benchmark takes. Each field has the name of its command-line parameter."""

    model: str | None = None
    verify: bool = True
    limit: int | None = None
    # The ids given with --task.
    only: tuple[str, ...] = ()
    trials: int = 1
    split: Split | None = None
    max_seconds: float | None = None
    max_calls: int | None = None
    permissions: Permissions = "auto"
    jobs: int = 1
    # The address of a Dask scheduler.
    scheduler: str | None = None
    out: Path | None = None
    retry_failures: bool = False

    @property
    def model_ref(self) -> ModelRef | None:
        return ModelRef.parse(self.model) if self.model else None
