"""The rows of the comparison: who runs each measure, how often, and the targets that Otto must meet."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from benchmarks.peers import measures

PEERS = ("pi", "Codex", "Vibe")


@dataclass(frozen=True)
class Target:
    """A limit on one of Otto's figures. It makes one line of the table."""

    title: str
    figure: str
    unit: str
    # The limit in words, as the table shows it.
    description: str
    limit: float
    # Each is a (contender, figure). Otto's figure is compared with the lowest of them.
    # With no baselines, the limit applies to Otto's figure itself.
    baselines: tuple[tuple[str, str], ...] = ()
    is_met: Callable[[float, float], bool] = operator.le
    compare: Callable[[float, float], float] = operator.truediv
    contender: str = "Otto"


@dataclass(frozen=True)
class Row:
    """One measure, the contenders that run it, and the targets for its figures."""

    measure: Callable
    runs: int
    contenders: tuple[str, ...]
    targets: tuple[Target, ...]
    # These contenders run only once, because they are slow and no target depends on them.
    run_once: tuple[str, ...] = ()
    warm_up: bool = False
    # A contender that is named here runs the given measure in place of `measure`.
    replacement_measures: Mapping[str, Callable] = field(default_factory=dict)


_ALL = ("Otto", "defaults", "bare", *PEERS)
_AGENTS = ("Otto", "defaults", *PEERS)

ROWS = {
    "key": Row(
        measures.first_key,
        runs=5,
        contenders=_ALL,
        warm_up=True,
        targets=(
            Target(
                "First typed key drawn",
                figure="key",
                unit="s",
                description="≤ 1.25× a bare Textual app",
                limit=1.25,
                baselines=(("bare", "key"),),
            ),
        ),
    ),
    "hi": Row(
        measures.one_shot_run,
        runs=5,
        contenders=_ALL,
        targets=(
            Target(
                "`otto run hi`, exec to exit",
                figure="hi",
                unit="s",
                description="≤ 2× a bare httpx2 request",
                limit=2,
                baselines=(("bare", "hi"),),
            ),
        ),
    ),
    "flags": Row(
        measures.version_and_help,
        runs=5,
        contenders=("Otto", "bare"),
        replacement_measures={"bare": measures.one_shot_run},
        targets=tuple(
            Target(
                f"`otto {flag}`",
                figure=flag,
                unit="s",
                description="≤ 0.5× that request",
                limit=0.5,
                baselines=(("bare", "hi"),),
            )
            for flag in ("--version", "--help")
        ),
    ),
    "step": Row(
        measures.step_overhead,
        runs=5,
        contenders=_AGENTS,
        run_once=("Codex", "Vibe"),
        targets=(
            Target(
                "Overhead per tool step",
                figure="step",
                unit="ms",
                description="≤ 0.5× pi's",
                limit=0.5,
                baselines=(("pi", "step"),),
            ),
        ),
    ),
    "long": Row(
        measures.long_turn,
        runs=3,
        contenders=("Otto", "defaults"),
        run_once=("defaults",),
        targets=(
            Target(
                "At step 500",
                figure="step 500",
                unit="ms",
                description="≤ 3× step 30's",
                limit=3,
                baselines=(("Otto", "step 30"),),
            ),
        ),
    ),
    "stream": Row(
        measures.streaming_cost,
        runs=3,
        contenders=_AGENTS,
        run_once=("defaults",),
        targets=(
            Target(
                "CPU for the 40 KB stream",
                figure="cpu",
                unit="s",
                description="≤ 0.5× the best peer's",
                limit=0.5,
                baselines=tuple((peer, "cpu") for peer in PEERS),
            ),
            Target(
                "Its last word drawn, after arriving",
                figure="lag",
                unit="ms",
                description="≤ 200 ms",
                limit=0.2,
            ),
        ),
    ),
    "echo": Row(
        measures.key_echo_delay,
        runs=3,
        contenders=_AGENTS,
        run_once=("defaults", "pi", "Vibe"),
        targets=(
            Target(
                "Slowest key echo during it",
                figure="echo",
                unit="ms",
                description="Below Codex's",
                limit=1,
                baselines=(("Codex", "echo"),),
                is_met=operator.lt,
            ),
        ),
    ),
    "idle": Row(
        measures.idle_cost,
        runs=3,
        contenders=_ALL,
        run_once=("defaults", "pi", "Codex"),
        replacement_measures={"bare": partial(measures.idle_cost, after_turn=False)},
        targets=(
            Target(
                "Idle after a turn: CPU",
                figure="idle",
                unit="%",
                description="< 1.5× a bare Textual app",
                limit=1.5,
                baselines=(("bare", "idle"),),
                is_met=operator.lt,
            ),
            Target(
                "Idle after a turn: memory",
                figure="memory",
                unit="MB",
                description="Below Vibe's",
                limit=1,
                baselines=(("Vibe", "memory"),),
                is_met=operator.lt,
            ),
        ),
    ),
    "receipt": Row(
        measures.first_token,
        runs=5,
        contenders=("Otto", "verifying", "defaults"),
        targets=(
            Target(
                "A task with its receipt: first token",
                figure="token",
                unit="ms",
                description="≤ 20 ms after `--no-verify`",
                limit=0.02,
                baselines=(("Otto", "token"),),
                compare=operator.sub,
                contender="verifying",
            ),
        ),
    ),
}
