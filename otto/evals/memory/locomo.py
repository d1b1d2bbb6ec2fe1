"""Reading LoCoMo, a data set of long conversations with questions (Maharana et al., arXiv:2402.17753)."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed

# Category 5 is left out, because its questions have no answer in the conversation.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}

_ADVICE = "Give a copy of data/locomo10.json from github.com/snap-research/LoCoMo, or a part of it."


@dataclass(frozen=True)
class LocomoTurn:
    """One message in a conversation."""

    id: str
    speaker: str
    text: str
    # A description of the image that was sent with it, if any.
    caption: str
    # When it was sent, as a Unix time.
    at: float | None


@dataclass(frozen=True)
class LocomoQuestion:
    """A question about a conversation, with the turns that hold its answer."""

    text: str
    category: str
    evidence: tuple[LocomoTurn, ...]


@dataclass(frozen=True)
class LocomoConversation:
    """A conversation between two speakers, and the questions about it."""

    name: str
    turns: tuple[LocomoTurn, ...]
    questions: tuple[LocomoQuestion, ...]


def read_locomo(file: Path, *, bare: bool = False) -> list[LocomoConversation]:
    """Read the conversations in a file, and drop any question that names no turn as holding its answer.

    With `bare`, dates and image captions are left out.
    """
    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"Can't read {file}: {error.strerror}. {_ADVICE}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not JSON ({one_line(str(error), 80)}). {_ADVICE}") from None
    samples = data if isinstance(data, list) else [data]
    try:
        conversations = [
            _parse_conversation(sample, number, bare) for number, sample in enumerate(samples, 1)
        ]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ConfigError(f"{file} is not LoCoMo data: {cause}. {_ADVICE}") from None
    with_questions = [conversation for conversation in conversations if conversation.questions]
    if not with_questions:
        raise ConfigError(f"{file} has no question of categories 1 to 4 with a turn as evidence. {_ADVICE}")
    return with_questions


def _parse_conversation(sample: Any, number: int, bare: bool) -> LocomoConversation:
    turns = _parse_turns(sample["conversation"], bare)
    turns_by_id = {turn.id: turn for turn in turns if turn.text}
    questions = []
    for item in sample["qa"]:
        if item["category"] not in CATEGORIES:
            continue
        turn_ids = dict.fromkeys(item["evidence"])
        evidence = tuple(turns_by_id[turn_id] for turn_id in turn_ids if turn_id in turns_by_id)
        if evidence:
            questions.append(
                LocomoQuestion(well_formed(item["question"]), CATEGORIES[item["category"]], evidence)
            )
    name = one_line(str(sample.get("sample_id", number)), 40)
    return LocomoConversation(name, tuple(turns), tuple(questions))


def _parse_turns(conversation: Any, bare: bool) -> list[LocomoTurn]:
    """All turns in order. The data has them in numbered sessions, each with its own date."""
    sessions = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    sessions.sort(key=lambda key: int(key.removeprefix("session_")))
    return [
        LocomoTurn(
            id=turn["dia_id"].strip(),
            speaker=well_formed(turn["speaker"]),
            text=well_formed(turn["text"]).strip(),
            caption="" if bare else well_formed(turn.get("blip_caption") or ""),
            at=None if bare else _parse_time(conversation.get(f"{session}_date_time")),
        )
        for session in sessions
        for turn in conversation[session]
    ]


def _parse_time(text: str | None) -> float | None:
    try:
        return datetime.strptime(text or "", "%I:%M %p on %d %B, %Y").timestamp()
    except (ValueError, OverflowError, OSError):
        return None
