import asyncio
from functools import cached_property
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.seen_versions import partly_seen, seen_digest
from otto.core.text import plural
from otto.core.tools import ToolContext
from otto.tools.base import field, schema, text_argument
from otto.tools.file_change import FileChangeTool, PlannedChange, content_digest


class EditFile(FileChangeTool):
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
        """Each file's lines with secrets that edits took out, as a model may move one in two edits."""
        return {}

    @cached_property
    def _last_edits(self) -> dict[Path, tuple[str, str, str]]:
        """Each file's last planned edit: `old`, `new` and the digest that the file has once it is made."""
        return {}

    async def plan(self, path: Path, arguments: Json, context: ToolContext) -> PlannedChange:
        from otto.files.edits import apply_edit

        old, new = text_argument(arguments, "old"), text_argument(arguments, "new")
        name = self.workspace.display_name(path)
        before = await self.read_for_change(path, await self.stat_existing(path))
        every = arguments.get("replace_all", False)
        earlier = self._removed_secret_lines.get(path, "")
        edited = await asyncio.to_thread(
            apply_edit, before, old, new, replace_all=every, secrets=context.secrets, earlier_lines=earlier
        )
        # Sent again, an edit can match its own result, or the same text at another depth.
        if not every and self._last_edits.get(path) == (old, new, content_digest(before)):
            raise ToolError(
                f"This same edit was just made to {name}, so it was not made again. "
                "To change another place, quote that place with its neighbouring lines."
            )
        self._last_edits[path] = (old, new, content_digest(edited.data))
        if edited.unmasked_old:
            self._removed_secret_lines[path] = f"{earlier}\n{edited.unmasked_old}"
        report = f"Edited {name}: {plural(edited.count, 'replacement')}."
        if edited.match_note:
            report += f" `old` matched only {edited.match_note}, so check the result."
        known = context.seen(str(path))
        if known == content_digest(before):
            seen = content_digest(edited.data)
        elif known is None or seen_digest(known) == content_digest(before):
            seen = partly_seen(content_digest(edited.data))
        else:
            seen = None
            report += " The file has other changes since you last read it."
        return PlannedChange(before, edited.data, report, seen, show_diff=bool(edited.match_note))
