"""The actions of `otto sessions`: list, rename, fork, export, import, delete, prune and print runs.

The flags are in sessions.py, which `otto --help` can import without opening SQLite.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from otto.cli.flags import current_folder
from otto.cli.output import can_ask_user, print_result
from otto.config.home import Home
from otto.core.text import dollars, one_line, plural
from otto.sessions import reserve
from otto.sessions.search import SessionMatch
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore

# Otto reserves some disk space, so that sessions can still be deleted when the disk is full (see
# otto/sessions/reserve.py). These actions add to the database, so they may not use that space.
_ACTIONS_THAT_ADD_DATA = ("rename", "fork", "import")
_NO_LIMIT = -1


def run_session_action(action: str, flags: Mapping[str, Any], *, as_json: bool) -> None:
    """Open the session store and carry out one action. `flags` have already been checked."""
    home = Home.locate(os.environ)
    home.ensure()

    def keys_to_mask() -> Collection[str]:
        from otto.config.config import known_keys

        return known_keys(home, os.environ)

    # On a full disk, even finding the session to delete needs the reserved space.
    disk_space = (
        nullcontext() if action in _ACTIONS_THAT_ADD_DATA else reserve.released_if_disk_is_low(home.database)
    )
    with disk_space, closing(SessionStore(home.database, home.locks, home.outputs, keys_to_mask)) as store:
        actions = _SessionActions(home, store, as_json)
        match action:
            case "list" | "search":
                actions.list_sessions(flags["search"], flags["limit"] or _NO_LIMIT)
            case "rename":
                actions.rename(flags["rename"], flags["title"])
            case "fork":
                actions.fork(flags["fork"])
            case "export":
                actions.export(flags["export"], flags["to"])
            case "runs":
                actions.print_runs(flags["runs"])
            case "import":
                actions.import_file(flags["import"])
            case "delete":
                actions.delete(flags["delete"], yes=flags["yes"])
            case "prune":
                actions.prune(flags["older_than"], yes=flags["yes"])


@dataclass(frozen=True)
class _SessionActions:
    """One method for each action. A `reference` is a session's id, the start of one, or "last"."""

    home: Home
    store: SessionStore
    as_json: bool

    def list_sessions(self, query: str | None, limit: int) -> None:
        matches = self.store.search(query or "", current_folder(), limit)
        if self.as_json:
            rows = [_match_json(match, with_hit=query is not None) for match in matches]
            self._print(rows, "")
        elif matches:
            click.echo("\n".join(_session_line(match.session) + _excerpt(match) for match in matches))
        elif query:
            click.echo(f"No session matches '{one_line(query, 60)}'.")
        else:
            click.echo("No sessions yet. Run `otto` to start one.")

    def rename(self, reference: str, title: str) -> None:
        session_id = self._find(reference)
        title = self.store.rename(session_id, title)
        self._print({"id": session_id, "title": title}, f"Renamed {session_id[:8]}: {title}")

    def fork(self, reference: str) -> None:
        fork_id = self.store.fork(self._find(reference))
        self._print({"id": fork_id}, fork_id)

    def export(self, reference: str, file: str) -> None:
        from otto.presentation.session_export import write_export
        from otto.sessions.exporting import to_json

        archive = self.store.archive(self._find(reference))
        if file == "-":
            click.echo("".join(to_json(archive)), nl=False)
            return
        write_export(archive, Path(file))
        session_id = archive.session.id
        self._print({"id": session_id, "file": file}, f"Exported {session_id[:8]} to {one_line(file, 500)}")

    def print_runs(self, reference: str) -> None:
        from otto.presentation import measurements, receipts

        end = receipts.latest_receipt(self.store.archive(self._find(reference)).entries)
        if end:
            self._print(end.get("runs", []), measurements.runs_as_text(end) or f"{receipts.NO_RUNS}.")
        else:
            self._print([], f"{receipts.NO_RECEIPT}.")

    def import_file(self, file: str) -> None:
        from otto.sessions.importing import read_export

        session_id = self.store.add(read_export(Path(file)))
        self._print({"id": session_id}, session_id)

    def delete(self, reference: str, *, yes: bool) -> None:
        from otto.runtime.deleting import delete_session

        session = self.store.summary(self._find(reference))
        if not yes and can_ask_user():
            click.echo(_session_line(session), err=True)
            if not click.confirm("Delete it for good?", err=True):
                self._print({"deleted": []}, "Nothing was deleted.")
                return
        elif not yes and reference.strip().lower() == "last":
            raise click.UsageError(
                "There is no terminal to confirm on, so name the session's id or add --yes."
            )
        delete_session(self.home, self.store, session.id)
        self._print({"deleted": [session.id]}, f"Deleted {session.id[:8]}: {session.title}")

    def prune(self, older_than_seconds: float | None, *, yes: bool) -> None:
        from otto.runtime.deleting import prune_sessions

        candidates = self.store.prunable(older_than_seconds)
        count = plural(len(candidates), "session")
        should_ask = can_ask_user() and not yes
        if candidates and (should_ask or not self.as_json):
            click.echo("\n".join(map(_session_line, candidates)), err=self.as_json)

        deleted: Sequence[str] = ()
        if not candidates:
            message = "Nothing to prune."
        elif yes or (should_ask and click.confirm(f"Delete {count} for good?", err=True)):
            deleted = prune_sessions(self.home, self.store, candidates)
            message = f"Deleted {plural(len(deleted), 'session')}."
            if len(deleted) < len(candidates):
                message += f" Kept {len(candidates) - len(deleted):,} in use."
        elif should_ask:
            message = "Nothing was deleted."
        else:
            message = f"Nothing was deleted. Add --yes to delete {count}."
        rows = [_session_json(session) for session in candidates]
        self._print({"sessions": rows, "deleted": deleted}, message)

    def _find(self, reference: str) -> str:
        return self.store.find(reference, current_folder())

    def _print(self, data: object, text: str) -> None:
        print_result(data, text, as_json=self.as_json)


def _session_json(session: SessionSummary) -> dict[str, object]:
    times = {"created_at": _iso_time(session.created_at), "updated_at": _iso_time(session.updated_at)}
    return asdict(session) | times


def _match_json(match: SessionMatch, *, with_hit: bool) -> dict[str, object]:
    row = _session_json(match.session)
    if with_hit:
        hit = match.hit
        row["hit"] = hit.before + hit.match + hit.after if hit else None
    return row


def _excerpt(match: SessionMatch) -> str:
    hit = match.hit
    return f"\n    {hit.before}{click.style(hit.match, bold=True)}{hit.after}" if hit else ""


def _session_line(session: SessionSummary) -> str:
    updated = datetime.fromtimestamp(session.updated_at).strftime("%Y-%m-%d %H:%M")
    figures = f"{plural(session.turns, 'turn'):>9}  {dollars(session.cost, session.cost_partial):>8}"
    workspace = one_line(session.workspace or "no workspace")
    return f"{session.id[:8]}  {updated}  {figures}  {session.state:<11}  {session.title}  ({workspace})"


def _iso_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
