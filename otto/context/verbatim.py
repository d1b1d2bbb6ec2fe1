"""What must stay word for word, and what gives way when even that is too much."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from otto.context.compacted_messages import compacted_message, quote_user_answer
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.context.tokens import text_tokens
from otto.core.entries import USER_MESSAGE_KINDS, Entry

EDGE_CHARS = 400
PASTE_CHARS = 4 * EDGE_CHARS

_REFERENCE_TOKENS = 25

# Only the latest note on each of these is in force, and on the last two only during its turn.
_STANDING_TOPICS = ("mode", "instructions", "guidance", "plan")
_TURN_TOPICS = ("criteria", "escalation")
# Each undo or redo is two entries.
_UNDO_ENTRIES = 2 * 8


def pinned_indexes(entries: Sequence[Entry], earlier: Sequence[int], places: range) -> tuple[int, ...]:
    """Notes that are in force, the latest undos, this turn's held calls, and the person's answers."""
    kept: dict[object, int] = {}
    undos: list[int] = []
    context = max((place for place, entry in enumerate(entries) if entry.kind == "context"), default=0)
    failed = dropped_indexes(entries)
    for place in (*earlier, *places):
        entry = entries[place]
        current = entry.turn == entries[-1].turn
        if (
            entry.kind == "note"
            and (topic := entry.body["topic"]) in _STANDING_TOPICS + _TURN_TOPICS * current
        ):
            # A new system prompt has the instructions in it.
            if topic != "instructions" or place > context:
                kept[topic] = place
        elif entry.kind == "undo" and entry.body["text"]:
            undos.append(place)
        elif entry.kind == "tool_result":
            held = entry.body["outcome"] == "held" and current and place not in failed
            if held or "said" in entry.body:
                kept[place] = place
    return tuple(sorted([*kept.values(), *undos[-_UNDO_ENTRIES:]]))


def fit_user_messages(
    entries: Sequence[Entry], state: CompactionState, share: float, latest_share: float
) -> CompactionState:
    """The biggest pastes go first, and then the oldest messages: last of all those that read as rules.

    The latest may grow to `latest_share`, at the cost of the others. A larger window brings them back.
    """
    texts = {
        place: entry.body["text"] for place, entry in enumerate(entries) if entry.kind in USER_MESSAGE_KINDS
    }
    sizes = {place: float(text_tokens(text)) for place, text in texts.items()}
    abridged: dict[int, int] = {}

    def abridge(place: int, excess: float) -> float:
        """Returns the tokens saved."""
        per_token = len(texts[place]) / sizes[place]
        abridged[place] = max(EDGE_CHARS, int((sizes[place] - excess - _REFERENCE_TOKENS) * per_token / 2))
        before, sizes[place] = sizes[place], 2 * abridged[place] / per_token + _REFERENCE_TOKENS
        return before - sizes[place]

    latest = max(place for place in texts if entries[place].kind == "prompt")
    if sizes[latest] > latest_share and len(texts[latest]) > PASTE_CHARS:
        abridge(latest, sizes[latest] - latest_share)
    share = min(share, max(share / 3, latest_share - sizes.pop(latest)))
    excess = sum(sizes.values()) - share
    for place in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0 and len(texts[place]) > PASTE_CHARS:
            excess -= abridge(place, excess + _REFERENCE_TOKENS)
    released = set()
    if excess > 0:
        rule = _rule_words()
        older = [place for place in sizes if place < min(state.start, latest)]
        for place in sorted(older, key=lambda p: p not in abridged and bool(rule.search(texts[p]))):
            if excess > 0:
                released.add(place)
                abridged.pop(place, None)
                excess -= sizes[place]
    return replace(state, abridged=abridged, released=frozenset(released))


def all_user_words(entries: Sequence[Entry], tokens: float) -> str:
    """All that the person has said, word for word, for a model that hasn't seen the conversation."""
    state = fit_user_messages(entries, CompactionState(start=len(entries)), tokens / 2, tokens)
    words = []
    for place, entry in enumerate(entries):
        if (
            entry.kind in USER_MESSAGE_KINDS
            and place not in state.released
            and (message := compacted_message(place, entry, state))
        ):
            words.append(message.text)
        elif entry.kind == "tool_result" and "said" in entry.body:
            words.append(quote_user_answer(entry.body))
    return "\n\n".join(words)


def _rule_words() -> re.Pattern[str]:
    words = Path(__file__).with_name("standing.txt").read_text("utf-8").replace("'", "['’]").splitlines()
    # Chinese, Japanese and Korean put no boundary before such a word.
    return re.compile("|".join(word if word >= "\u3000" else rf"\b{word}\b" for word in words), re.IGNORECASE)
