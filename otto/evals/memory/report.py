"""The memory benchmark's results, as JSON and as text."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from otto.core.messages import Json
from otto.core.text import plural, printable
from otto.evals.memory.locomo import CATEGORIES
from otto.search.recall import MAX_CHARS

WINDOW = 8192

_STAGES = ("stored", "verbatim", "recalled")


def figures(trials: Sequence[Json], embedder: str) -> Json:
    """Scores are percentages."""
    answers = [answer for row in trials for answer in row["details"].get("questions", ())]
    categories = _grouped(answers, "category")
    return {
        "embedder": embedder,
        "max_chars": MAX_CHARS,
        "window": WINDOW,
        "compactions": sum(row["details"].get("compactions", 0) for row in trials),
        "overall": _scores(answers),
        "categories": {name: categories[name] for name in CATEGORIES.values() if name in categories},
        "conversations": _grouped(answers, "conversation"),
        "questions": answers,
    }


def table(data: Json, *, details: bool) -> Iterator[str]:
    for question in data["questions"] if details else ():
        yield printable(f"{question['conversation']}, {question['category']}: {question['question']}")
        for turn in question["evidence"]:
            yield printable(f"  {'found ' if turn['recalled'] else 'MISSED'} {turn['id']} {turn['text']}")
        yield "  came back:\n" + textwrap.indent(printable(question["came_back"]), "    ") + "\n"
    row = "{:<14}{:>10}{:>9}{:>7}{:>9}{:>7}{:>9}{:>7}".format
    yield f"{'stored':>40}{'still verbatim':>16}{'recalled':>16}"
    yield row("", "questions", *["ANY", "ALL"] * len(_STAGES))
    for group in (data["categories"], data["conversations"], {"all": data["overall"]}):
        for name, scores in group.items():
            cells = (f"{scores[stage][way]:.1f}" for stage in _STAGES for way in ("any", "all"))
            yield row(name, scores["questions"], *cells)
        yield ""
    yield (
        f"Embedder: {data['embedder']}. {plural(data['compactions'], 'compaction')} "
        f"at a window of {WINDOW:,} tokens; {MAX_CHARS:,} characters a recall."
    )


def _grouped(answers: Sequence[Json], field: str) -> dict[str, Any]:
    names = dict.fromkeys(answer[field] for answer in answers)
    return {name: _scores([answer for answer in answers if answer[field] == name]) for name in names}


def _scores(answers: Sequence[Json]) -> dict[str, Any]:
    def share(stage: str, way: Callable[[Sequence[bool]], bool]) -> float:
        found = sum(way([turn[stage] for turn in answer["evidence"]]) for answer in answers)
        return round(100 * found / max(1, len(answers)), 1)

    stages = {stage: {"any": share(stage, any), "all": share(stage, all)} for stage in _STAGES}
    return {"questions": len(answers), **stages}
