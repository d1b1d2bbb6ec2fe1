"""The part of a report that is specific to `otto eval-memory`, as JSON and as text.

That benchmark asks questions about a compacted conversation. A question's evidence is the messages, called
turns, that hold its answer.
"""

import textwrap
from collections.abc import Iterator, Sequence

from otto.core.messages import Json
from otto.core.text import plural, printable
from otto.evals.memory.locomo import CATEGORIES
from otto.evals.scores import group_by
from otto.search.recall import MAX_CHARS

# The context window, in tokens, that the conversations are compacted to fit.
WINDOW = 8192

# The three places where a turn of evidence is looked for, in the order of these names: in the log, in the
# last request, and in what recall returned.
_STAGES = ("stored", "verbatim", "recalled")
_TABLE_ROW = "{:<14}{:>10}{:>9}{:>7}{:>9}{:>7}{:>9}{:>7}"


def memory_report_fields(trials: Sequence[Json], embedder: str) -> Json:
    questions = [question for row in trials for question in row["details"].get("questions", ())]
    by_category = group_by(questions, "category")
    by_conversation = group_by(questions, "conversation")
    return {
        "embedder": embedder,
        "max_chars": MAX_CHARS,
        "window": WINDOW,
        "compactions": sum(row["details"].get("compactions", 0) for row in trials),
        "overall": _scores(questions),
        "categories": {
            name: _scores(by_category[name]) for name in CATEGORIES.values() if name in by_category
        },
        "conversations": {name: _scores(group) for name, group in by_conversation.items()},
        "questions": questions,
    }


def memory_report_lines(report: Json, *, details: bool) -> Iterator[str]:
    """The table of scores. With `details`, each question and what recall returned for it come first."""
    if details:
        for question in report["questions"]:
            yield from _question_lines(question)
    yield f"{'stored':>40}{'still verbatim':>16}{'recalled':>16}"
    yield _TABLE_ROW.format("", "questions", *["ANY", "ALL"] * len(_STAGES))
    for group in (report["categories"], report["conversations"], {"all": report["overall"]}):
        for name, scores in group.items():
            cells = (f"{scores[stage][measure]:.1f}" for stage in _STAGES for measure in ("any", "all"))
            yield _TABLE_ROW.format(name, scores["questions"], *cells)
        yield ""
    yield (
        f"Embedder: {report['embedder']}. {plural(report['compactions'], 'compaction')} "
        f"at a window of {WINDOW:,} tokens. Each recall returns up to {MAX_CHARS:,} characters."
    )


def _question_lines(question: Json) -> Iterator[str]:
    yield printable(f"{question['conversation']}, {question['category']}: {question['question']}")
    for turn in question["evidence"]:
        yield printable(f"  {'found ' if turn['recalled'] else 'MISSED'} {turn['id']} {turn['text']}")
    yield "  recall returned:\n" + textwrap.indent(printable(question["came_back"]), "    ") + "\n"


def _scores(questions: Sequence[Json]) -> Json:
    """For each stage, the percentage of questions that have any, and all, of their evidence there."""
    scores: dict[str, object] = {"questions": len(questions)}
    for stage in _STAGES:
        found = [[turn[stage] for turn in question["evidence"]] for question in questions]
        scores[stage] = {
            "any": _percentage(sum(map(any, found)), len(questions)),
            "all": _percentage(sum(map(all, found)), len(questions)),
        }
    return scores


def _percentage(count: int, total: int) -> float:
    return round(100 * count / max(1, total), 1)
