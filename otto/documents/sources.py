"""Reading the files that a document is based on, and finding the passages in them that a section needs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from otto.agent.subagents import run_subagent
from otto.agent.turn_context import TurnContext
from otto.core.entries import Entry
from otto.core.errors import OttoError
from otto.core.modes import MODES, SOLVE
from otto.core.steps import DOCUMENT_JOB, Step, steps_since, turn_start_index
from otto.core.text import one_line
from otto.documents.output_file import DocumentOutput
from otto.documents.requests import read_prompt, texts_that_fit
from otto.search.chunking import split_into_passages
from otto.search.keywords import score_matches
from otto.search.words import stems_in

MAX_PASSAGES = 5000

_LINE_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)
_PATH_LIKE = re.compile(
    r"(?<![\w~./\\-])[\w~./\\-]{0,200}(?:\w\.[A-Za-z]\w{0,7}|\w[/\\][\w-]{0,200})", re.ASCII
)
# At most `_MAX_NAMES` file names are taken, from the first `_SEARCHED_CHARS` characters of the request.
_MAX_NAMES = 50
_SEARCHED_CHARS = 20_000
# The answers of this many turns before the task also count as sources.
_EARLIER_TURNS = 2
_TOOLS_THAT_READ_NO_SOURCE = (
    "list_files",
    "write_file",
    "edit_file",
    "measure_document",
    "switch_mode",
    "ask_user",
)
_READING_MODE = replace(
    MODES["find"], seat=SOLVE.seat, guidance="Read what matters in full, and keep names and numbers exact."
)


async def named_sources(files: DocumentOutput, request: str) -> list[str]:
    """The files and folders that the request names, and that exist."""
    names = islice(dict.fromkeys(_PATH_LIKE.findall(request[:_SEARCHED_CHARS])), _MAX_NAMES)
    return [name for name in names if await files.exists(name)]


async def read_sources(turn_context: TurnContext, since: int, what: str) -> str:
    """Have a second agent read the sources, and return its notes.

    `since` is the turn in which the task began.
    """
    report = await run_subagent(
        turn_context, DOCUMENT_JOB, _READING_MODE, read_prompt("sources").format(what=what)
    )
    if not report.ok:
        turn_context.budget.check()
        # With nothing read, the model would have to invent what the sources say.
        if not _reading_steps(turn_context.journal.entries, since):
            cause = one_line(re.sub("</?otto>", "", report.text), 500)
            raise OttoError(f"The document's sources could not be read. {cause}")
        turn_context.journal.notice(
            "Otto could not read all of the sources, so the document may leave some out."
        )
    return report.text


class SourcePassages:
    """The passages that a document may draw on: what this task has read, and Otto's last answers.

    The answers are included because a request such as "write up the above" refers to them.
    """

    def __init__(self, entries: Sequence[Entry], since: int) -> None:
        before = entries[turn_start_index(entries, since - _EARLIER_TURNS) : turn_start_index(entries, since)]
        texts = [
            ("an earlier answer to the person", entry.body["text"])
            for entry in before
            if entry.kind == "turn_end"
        ]
        texts += [
            (step.result["target"], _LINE_NUMBER.sub("", step.result["text"]))
            for step in _reading_steps(entries, since)
        ]
        passages = (
            f"[from {one_line(name, 100)}]\n{piece.strip()}"
            for name, text in texts
            for _, piece in split_into_passages(text)
        )
        self._stems = {passage: stems_in(passage) for passage in islice(passages, MAX_PASSAGES)}

    def about(self, topic: str, tokens: float) -> str:
        """The passages that best match `topic` and fit in `tokens`, in their original order."""
        wanted = stems_in(topic)
        matches = [dict.fromkeys(wanted & stems, 1) for stems in self._stems.values()]
        scores = dict(zip(self._stems, score_matches(matches), strict=True))
        best_first = sorted(scores, key=lambda passage: scores[passage], reverse=True)
        kept = set(texts_that_fit(best_first, tokens))
        return "\n\n".join(passage for passage in scores if passage in kept)


def _reading_steps(entries: Sequence[Entry], since: int) -> list[Step]:
    steps = (step for step in steps_since(entries, since) if step.job in (None, DOCUMENT_JOB))
    return [
        step for step in steps if step.result["ok"] and step.result["name"] not in _TOOLS_THAT_READ_NO_SOURCE
    ]
