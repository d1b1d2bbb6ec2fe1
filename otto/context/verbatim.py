"""What a compaction keeps word for word: the user's messages, and the notes that still apply.

When the user's messages alone are too large, this module also chooses which to shorten or leave out.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from otto.context.compacted_messages import compacted_message, quote_user_answer
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.context.tokens import text_tokens
from otto.core.entries import USER_MESSAGE_KINDS, Entry

# A shortened message keeps at least this many characters at each end.
EDGE_CHARS = 400
# A message longer than this is assumed to be pasted material, and only such a message is ever shortened.
PASTE_CHARS = 4 * EDGE_CHARS

# The size of the line that replaces the middle of a shortened message.
_MARKER_TOKENS = 25
# Only the latest note on each of these topics applies.
_LASTING_TOPICS = ("mode", "instructions", "guidance", "plan")
# The latest note on each of these topics applies only until its turn ends.
_TURN_TOPICS = ("criteria", "escalation")
# The last 8 undos or redos are kept. Each has two entries.
_MAX_UNDO_ENTRIES = 2 * 8


def pinned_indexes(
    entries: Sequence[Entry], already_pinned: Sequence[int], summarised: range
) -> tuple[int, ...]:
    """The indexes, among `already_pinned` and `summarised`, of the entries that must stay word for word.

    They are the notes that still apply, the latest undos, this turn's held calls, and the user's answers.
    """
    notes_by_topic: dict[str, int] = {}
    results: set[int] = set()
    undos: list[int] = []
    context_index = max((index for index, entry in enumerate(entries) if entry.kind == "context"), default=0)
    dropped = dropped_indexes(entries)
    for index in (*already_pinned, *summarised):
        entry = entries[index]
        is_this_turn = entry.turn == entries[-1].turn
        if entry.kind == "note":
            topic = entry.body["topic"]
            applies = topic in _LASTING_TOPICS or (is_this_turn and topic in _TURN_TOPICS)
            # A newer system prompt already has the instructions in it.
            is_superseded = topic == "instructions" and index <= context_index
            if applies and not is_superseded:
                notes_by_topic[topic] = index
        elif entry.kind == "undo" and entry.body["text"]:
            undos.append(index)
        elif entry.kind == "tool_result":
            is_held = entry.body["outcome"] == "held" and is_this_turn and index not in dropped
            if is_held or "said" in entry.body:
                results.add(index)
    return tuple(sorted([*notes_by_topic.values(), *results, *undos[-_MAX_UNDO_ENTRIES:]]))


def fit_user_messages(
    entries: Sequence[Entry], state: CompactionState, max_tokens: float, max_latest_tokens: float
) -> CompactionState:
    """Choose which of the user's messages to shorten or leave out, so that they fit.

    The latest prompt may take `max_latest_tokens`. The others share `max_tokens`, or less if the latest
    prompt is large. The biggest pastes are shortened first. Then the oldest messages are left out, and those
    that sound like standing rules go last. The choice is made afresh each time, so a larger window brings
    messages back.
    """
    texts = {
        index: entry.body["text"]
        for index, entry in enumerate(entries)
        if entry.kind == "prompt" or entry.kind == "steer"
    }
    sizes = {index: float(text_tokens(text)) for index, text in texts.items()}
    abridged: dict[int, int] = {}

    def abridge(index: int, tokens_to_save: float) -> float:
        """Shorten one message, and return the tokens that this really saves."""
        old_size = sizes[index]
        chars_per_token = len(texts[index]) / old_size
        kept_tokens = old_size - tokens_to_save - _MARKER_TOKENS
        abridged[index] = max(EDGE_CHARS, int(kept_tokens * chars_per_token / 2))
        sizes[index] = 2 * abridged[index] / chars_per_token + _MARKER_TOKENS
        return old_size - sizes[index]

    latest = max(index for index in texts if entries[index].kind == "prompt")
    if sizes[latest] > max_latest_tokens and len(texts[latest]) > PASTE_CHARS:
        abridge(latest, sizes[latest] - max_latest_tokens)
    left_by_latest = max_latest_tokens - sizes.pop(latest)
    max_tokens = min(max_tokens, max(max_tokens / 3, left_by_latest))

    excess = sum(sizes.values()) - max_tokens
    for index in sorted(sizes, key=lambda index: sizes[index], reverse=True):
        if excess > 0 and len(texts[index]) > PASTE_CHARS:
            excess -= abridge(index, excess + _MARKER_TOKENS)

    left_out = set()
    if excess > 0:
        rule_words = _rule_words()
        older = [index for index in sizes if index < min(state.start, latest)]
        rules = {index for index in older if index not in abridged and rule_words.search(texts[index])}
        for index in sorted(older, key=lambda index: index in rules):
            if excess > 0:
                left_out.add(index)
                abridged.pop(index, None)
                excess -= sizes[index]
    return replace(state, abridged=abridged, released=frozenset(left_out))


def all_user_words(entries: Sequence[Entry], tokens: float) -> str:
    """All that the user has said, within about `tokens`, for a model that hasn't seen the conversation."""
    state = fit_user_messages(entries, CompactionState(start=len(entries)), tokens / 2, tokens)
    texts = []
    for index, entry in enumerate(entries):
        if entry.kind in USER_MESSAGE_KINDS and index not in state.released:
            if message := compacted_message(index, entry, state):
                texts.append(message.text)
        elif entry.kind == "tool_result" and "said" in entry.body:
            texts.append(quote_user_answer(entry.body))
    return "\n\n".join(texts)


def _rule_words() -> re.Pattern[str]:
    """Matches the words in standing.txt, such as "never", which suggest that a message states a rule."""
    words = Path(__file__).with_name("standing.txt").read_text("utf-8").replace("'", "['’]").splitlines()
    # Chinese, Japanese and Korean words are matched without word boundaries, because other text can touch
    # them. Their characters come after U+3000.
    return re.compile("|".join(word if word >= "\u3000" else rf"\b{word}\b" for word in words), re.IGNORECASE)
