"""`otto sessions`."""

import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from otto.cli.flags import current_folder
from otto.config.home import Home
from otto.core.text import dollars, one_line, plural
from otto.sessions import reserve
from otto.sessions.search import SessionMatch
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore


def run_sessions(action: str, flags: Mapping[str, Any], as_json: bool) -> None:
    home = Home.locate(os.environ)
    home.ensure()

    def keys() -> Collection[str]:
        from otto.config.config import known_keys

        return known_keys(home, os.environ)

    # On a full disk, even finding the session to delete needs the reserve's room.
    room = (
        nullcontext()
        if action in ("rename", "fork", "import")
        else reserve.released_if_disk_is_low(home.database)
    )
    with room, closing(SessionStore(home.database, home.locks, home.outputs, keys)) as store:
        command = _Command(home, store, as_json)
        match action:
            case "list" | "search":
                command.show(flags["search"], flags["limit"] or -1)
            case "rename":
                command.rename(flags["rename"], flags["title"])
            case "fork":
                command.fork(flags["fork"])
            case "export":
                command.export(flags["export"], flags["to"])
            case "import":
                command.add(flags["import"])
            case "delete":
                command.delete(flags["delete"], flags["yes"])
            case "prune":
                command.prune(flags["older_than"], flags["yes"])


@dataclass(frozen=True)
class _Command:
    home: Home
    store: SessionStore
    as_json: bool

    def show(self, text: str | None, limit: int) -> None:
        results = self.store.search(text or "", current_folder(), limit)
        if self.as_json:
            click.echo(json.dumps([_row(r.session) | ({} if text is None else _hit(r)) for r in results]))
        elif not results:
            nothing = f"No session matches '{one_line(text, 60)}'." if text else None
            click.echo(nothing or "No sessions yet. Run `otto` to start one.")
        else:
            click.echo("\n".join(_line(result.session) + _excerpt(result) for result in results))

    def rename(self, reference: str, title: str) -> None:
        session = self._find(reference)
        title = self.store.rename(session, title)
        self._say({"id": session, "title": title}, f"Renamed {session[:8]}: {title}")

    def fork(self, reference: str) -> None:
        fork = self.store.fork(self._find(reference))
        self._say({"id": fork}, fork)

    def export(self, reference: str, to: str) -> None:
        from otto.presentation.session_export import write_export
        from otto.sessions.exporting import to_json

        archive = self.store.archive(self._find(reference))
        if to == "-":
            click.echo("".join(to_json(archive)), nl=False)
            return
        write_export(archive, Path(to))
        session = archive.session.id
        self._say({"id": session, "file": to}, f"Exported {session[:8]} to {one_line(to, 500)}")

    def add(self, file: str) -> None:
        from otto.sessions.importing import read_export

        session = self.store.add(read_export(Path(file)))
        self._say({"id": session}, session)

    def delete(self, reference: str, yes: bool) -> None:
        from otto.runtime.deleting import delete_session

        session = self.store.summary(self._find(reference))
        if not yes and _attended():
            click.echo(_line(session), err=True)
            if not click.confirm("Delete it for good?", err=True):
                self._say({"deleted": []}, "Nothing was deleted.")
                return
        elif not yes and reference.strip().lower() == "last":
            raise click.UsageError("With nobody there to confirm it, name the session's id or add --yes.")
        delete_session(self.home, self.store, session.id)
        self._say({"deleted": [session.id]}, f"Deleted {session.id[:8]}: {session.title}")

    def prune(self, older_than: float | None, yes: bool) -> None:
        from otto.runtime.deleting import prune_sessions

        chosen = self.store.prunable(older_than)
        deleted: Sequence[str] = ()
        asking, count = _attended() and not yes, plural(len(chosen), "session")
        if chosen and (asking or not self.as_json):
            click.echo("\n".join(map(_line, chosen)), err=self.as_json)
        if not chosen:
            outcome = "Nothing to prune."
        elif yes or (asking and click.confirm(f"Delete {count} for good?", err=True)):
            deleted = prune_sessions(self.home, self.store, chosen)
            outcome = f"Deleted {plural(len(deleted), 'session')}."
            outcome += f" Kept {len(chosen) - len(deleted):,} in use." * (len(deleted) < len(chosen))
        else:
            outcome = "Nothing was deleted." + f" Add --yes to delete {count}." * (not asking)
        self._say({"sessions": [_row(session) for session in chosen], "deleted": deleted}, outcome)

    def _find(self, reference: str) -> str:
        return self.store.find(reference, current_folder())

    def _say(self, data: object, text: str) -> None:
        click.echo(json.dumps(data) if self.as_json else text)


def _attended() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _row(session: SessionSummary) -> dict[str, Any]:
    return asdict(session) | {"created_at": _iso(session.created_at), "updated_at": _iso(session.updated_at)}


def _hit(result: SessionMatch) -> dict[str, str | None]:
    hit = result.hit
    return {"hit": hit.before + hit.match + hit.after if hit else None}


def _excerpt(result: SessionMatch) -> str:
    hit = result.hit
    return f"\n    {hit.before}{click.style(hit.match, bold=True)}{hit.after}" if hit else ""


def _line(session: SessionSummary) -> str:
    when = datetime.fromtimestamp(session.updated_at).strftime("%Y-%m-%d %H:%M")
    figures = f"{plural(session.turns, 'turn'):>9}  {dollars(session.cost, session.cost_partial):>8}"
    where = one_line(session.workspace or "no workspace")
    return f"{session.id[:8]}  {when}  {figures}  {session.state:<11}  {session.title}  ({where})"


def _iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
