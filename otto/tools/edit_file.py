"""The `edit_file` tool: replace a piece of text in a file."""

import asyncio
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.seen_versions import partly_seen, seen_digest
from otto.core.text import plural
from otto.core.tools import ToolContext
from otto.tools.base import field, schema, text_argument
from otto.tools.file_change import FileChangeTool, PlannedChange, content_digest


class _PlannedEdit(NamedTuple):
    """An edit's arguments, and the hash of the file's content once the edit is made."""

    old: str
    new: str
    digest_after: str


class EditFile(FileChangeTool):
    """A tool that replaces text in a file.

    This class works out the new content, using `otto.files.edits` to find the text. The base class writes it.
    """

    spec = ToolSpec(
        "edit_file",
        "Replace text in a file. `old` must match one place, so include enough neighbouring lines.",
        schema(
            {
                "path": field("string"),
                "old": field("string", "Text copied from the file, without line numbers"),
                "new": field("string", "Text to put in its place"),
            },
            {"replace_all": field("boolean", "Replace every match")},
        ),
    )

    @cached_property
    def _removed_secret_lines(self) -> dict[Path, str]:
        """For each file, the lines with secrets that earlier edits removed.

        The model sees only a placeholder for each secret. If it moves such a line by removing it in one edit
        and adding it in another, the second edit needs the real text.
        """
        return {}

    @cached_property
    def _last_edits(self) -> dict[Path, _PlannedEdit]:
        """For each file, the last edit that this tool worked out, whether or not it was then written."""
        return {}

    async def plan(self, path: Path, arguments: Json, context: ToolContext) -> PlannedChange:
        from otto.files.edits import apply_edit

        old = text_argument(arguments, "old")
        new = text_argument(arguments, "new")
        name = self.workspace.display_name(path)
        before = await self.read_for_change(path, await self.stat_existing(path))
        replace_all = arguments.get("replace_all", False)
        earlier_lines = self._removed_secret_lines.get(path, "")
        edited = await asyncio.to_thread(
            apply_edit,
            before,
            old,
            new,
            replace_all=replace_all,
            secrets=context.secrets,
            earlier_lines=earlier_lines,
        )
        # A repeated edit is refused, because `old` could match the first edit's own result, or the same text
        # at another indentation.
        if not replace_all and self._last_edits.get(path) == _PlannedEdit(old, new, content_digest(before)):
            raise ToolError(
                f"This same edit was just made to {name}, so it was not made again. "
                "To change another place, quote that place with its neighbouring lines."
            )
        self._last_edits[path] = _PlannedEdit(old, new, content_digest(edited.data))
        if edited.unmasked_old:
            self._removed_secret_lines[path] = f"{earlier_lines}\n{edited.unmasked_old}"
        report = f"Edited {name}: {plural(edited.count, 'replacement')}."
        if edited.match_note:
            report += f" `old` matched only {edited.match_note}, so check the result."
        # The model counts as having seen all of the edited file only if it had seen all of it before.
        seen_before = context.seen(str(path))
        if seen_before == content_digest(before):
            seen = content_digest(edited.data)
        elif seen_before is None or seen_digest(seen_before) == content_digest(before):
            seen = partly_seen(content_digest(edited.data))
        else:
            seen = None
            report += " The file has other changes since you last read it."
        return PlannedChange(before, edited.data, report, seen, show_diff=bool(edited.match_note))
