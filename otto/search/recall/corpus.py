"""The corpus: the list of log passages that a search covers, oldest first.

A passage is a short piece of an entry's text. `otto.sessions.text_index` splits entries into passages.
"""

import re
import sqlite3
from collections.abc import Container, Sequence
from typing import NamedTuple

from otto.core.entries import Entry
from otto.search.recall import TOOL
from otto.sessions.text_index import PASSAGE_BITS

# After a pause longer than this, a passage counts as the start of a new conversation.
CONVERSATION_GAP_SECONDS = 1800

# Matches the speaker's name at the start of a transcript or a program's log: "Ada: ...", "12:01 worker: ...".
_SPEAKER_NAME = re.compile(r"\b([^\W\d]+): ")
# Entries whose ids are further apart than this are fetched by separate queries.
_MAX_ID_GAP = 16
# Character 8203 is the zero-width space that indexing puts between words. It is not part of the text.
_PASSAGE_ROWS = """
SELECT rowid, length(replace(text, char(8203), '')), substr(text, 1, 48), instr(text, '?') > 0
FROM passages WHERE rowid >= ? AND rowid < ?
"""


class LogPassage(NamedTuple):
    """A passage of a log entry. Its text stays in the database, at `row`.

    `position` is the entry's number in its session. `offset` and `length` count characters of the entry's
    text. `session` is empty for the open session.
    """

    row: int
    entry: Entry
    session: str
    position: int
    offset: int
    length: int
    conversation: int
    speaker_name: str
    has_question: bool


class Corpus:
    """The passages of one or more sessions. It only grows, so a passage's index never changes."""

    def __init__(self) -> None:
        self.passages: list[LogPassage] = []
        # The index in `passages` of each database row.
        self.indexes: dict[int, int] = {}
        self.speaker_names: set[str] = set()
        self.characters = 0
        self.lowest_row = 2**63 - 1
        self.highest_row = 0
        self._entries_added = 0
        self._last_entry_id = 0

    def is_prefix_of(self, entries: Sequence[Entry]) -> bool:
        """Whether the session still starts with the entries added so far.

        It may not after a rewind, which takes the session back to an earlier prompt.
        """
        return not self._entries_added or (
            len(entries) >= self._entries_added and entries[self._entries_added - 1].id == self._last_entry_id
        )

    def add_new_entries(self, db: sqlite3.Connection, entries: Sequence[Entry]) -> None:
        """Add the open session's entries that are new since the last call."""
        if len(entries) > self._entries_added:
            self.add(db, "", entries, self._entries_added)
            self._entries_added = len(entries)
            self._last_entry_id = entries[-1].id

    def add(
        self,
        db: sqlite3.Connection,
        session: str,
        entries: Sequence[Entry],
        start: int = 0,
        skip: Container[int] = (),
    ) -> None:
        """Add the passages of `entries[start:]`, without the ids in `skip` and recall's own results."""
        positions = {
            entry.id: position
            for position, entry in enumerate(entries[start:], start + 1)
            if entry.id not in skip and not _is_recall(entry)
        }
        rows = [
            row
            for first, last in id_ranges(list(positions))
            for row in db.execute(_PASSAGE_ROWS, (first << PASSAGE_BITS, (last + 1) << PASSAGE_BITS))
        ]
        previous = self.passages[-1] if self.passages else None
        for row, length, opening, has_question in rows:
            if not (position := positions.get(row >> PASSAGE_BITS)):
                continue
            entry = entries[position - 1]
            offset = 0
            conversation = 0
            if previous and previous.entry is entry:
                offset = previous.offset + previous.length
                conversation = previous.conversation
                name = previous.speaker_name
            else:
                named = _SPEAKER_NAME.search(opening) if ": " in opening else None
                name = named[1].lower() if named else ""
                self.speaker_names.add(name)
                if previous:
                    starts_conversation = (
                        previous.session != session
                        or abs(entry.at - previous.entry.at) > CONVERSATION_GAP_SECONDS
                    )
                    conversation = previous.conversation
                    if starts_conversation:
                        conversation += 1
            previous = LogPassage(
                row, entry, session, position, offset, length, conversation, name, has_question
            )
            self.indexes[row] = len(self.passages)
            self.passages.append(previous)
            self.characters += length
        if rows:
            self.lowest_row = min(self.lowest_row, rows[0][0])
            self.highest_row = max(self.highest_row, rows[-1][0])


def id_ranges(ids: Sequence[int]) -> list[tuple[int, int]]:
    """Ranges that cover these ascending entry ids, skipping the long gaps that other sessions wrote."""
    starts = [index for index in range(len(ids)) if index == 0 or ids[index] - ids[index - 1] > _MAX_ID_GAP]
    return [(ids[start], ids[end - 1]) for start, end in zip(starts, [*starts[1:], len(ids)], strict=False)]


def _is_recall(entry: Entry) -> bool:
    # Looking at the JSON as text first spares parsing nearly every entry.
    return TOOL in entry.stored and entry.body.get("name") == TOOL
