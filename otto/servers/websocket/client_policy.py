"""The limits that the flags of `otto serve` put on what a client may ask for."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from otto.core.options import Options, Permissions, Profile
from otto.core.text import one_line
from otto.embed.options import check_options, existing_folder, parse_model
from otto.servers.websocket.params import OpenParams
from otto.servers.websocket.protocol import RequestRefused

if TYPE_CHECKING:
    from otto.servers.websocket.event_types import PolicyJson

Number = TypeVar("Number", int, float)

# Both are ordered from the narrowest to the widest.
_PERMISSIONS: tuple[Permissions, ...] = ("plan", "ask", "auto", "full")
_PROFILES: tuple[Profile, ...] = ("minimal", "files", "full")


@dataclass(frozen=True)
class ClientPolicy:
    """Turns a client's request into session options, and refuses what the server's flags don't allow.

    `flags` holds the server's own options. Each is the default for a client's session, and most are also the
    limit on what a client may ask for.
    """

    flags: Options

    @property
    def allowed_folders(self) -> tuple[Path, ...]:
        return (self.flags.workspace, *self.flags.extra_folders) if self.flags.workspace else ()

    @property
    def max_permissions(self) -> Permissions:
        return self.flags.permissions or "auto"

    @property
    def confines_clients(self) -> bool:
        """Whether a session must stay in its folders and the sandbox, even if the client approves more."""
        return self.max_permissions != "full"

    def to_json(self) -> PolicyJson:
        return {
            "folders": [str(folder) for folder in self.allowed_folders],
            "permissions": self.max_permissions,
            "profile": self.flags.profile,
        }

    def allows_workspace(self, workspace: str | None) -> bool:
        """Whether clients may use a session in this folder. They may always use one with no folder."""
        if workspace is None:
            return True
        return any(Path(workspace).is_relative_to(folder) for folder in self.allowed_folders)

    def check_permissions(self, permissions: Permissions) -> None:
        """Refuse a permission mode that is wider than the server's."""
        if _PERMISSIONS.index(permissions) > _PERMISSIONS.index(self.max_permissions):
            raise _forbidden(f"permissions above {self.max_permissions}", f"--permissions {permissions}")

    def session_options(
        self, params: OpenParams, configured_permissions: Permissions, saved_workspace: str | None
    ) -> Options:
        """The options for the session that `params` asks for.

        `configured_permissions` comes from config.toml, and `saved_workspace` from a resumed session.
        """
        flags = self.flags
        profile = self._choose_profile(params)
        if params.trust and not flags.trust:
            raise _forbidden("`trust`", "--trust")
        if params.checks and self.confines_clients:
            raise _forbidden("`checks`, which run without approval", "--permissions full")
        if params.container not in (None, flags.container):
            raise _forbidden("that container", "--container")
        workspace = saved_workspace if params.workspace is None else params.workspace
        options = Options(
            workspace=None if workspace is None else self._resolve_folder(workspace),
            workspace_chosen=True,
            extra_folders=tuple(map(self._resolve_folder, params.add_dirs)),
            resume=params.resume,
            model=parse_model(params.model) or flags.model,
            permissions=self._choose_permissions(params, configured_permissions),
            max_calls=_choose_limit(params.max_calls, flags.max_calls, "--max-calls"),
            max_cost=_choose_limit(params.max_cost, flags.max_cost, "--max-cost"),
            verify=flags.verify if params.verify is None else params.verify,
            attended=params.attended,
            checks=tuple(params.checks),
            container=flags.container,
            host_ports=flags.host_ports,
            trust=params.trust,
            profile=profile,
            attaches_anywhere=not self.confines_clients,
        )
        check_options(options)
        return options

    def _choose_profile(self, params: OpenParams) -> Profile:
        default = self.flags.profile
        if params.phone and default == "full":
            # With a shell, the model could run adb itself and avoid the payment guard, which stops phone
            # actions that could spend money.
            default = "files"
        profile = params.profile or default
        if _PROFILES.index(profile) > _PROFILES.index(self.flags.profile):
            raise _forbidden(f"a profile above {self.flags.profile}", f"--profile {profile}")
        return profile

    def _choose_permissions(self, params: OpenParams, configured: Permissions) -> Permissions:
        default = self.flags.permissions or min(configured, self.max_permissions, key=_PERMISSIONS.index)
        permissions = params.permissions or default
        self.check_permissions(permissions)
        return permissions

    def _resolve_folder(self, name: str) -> Path:
        """The folder that a client named, with links followed.

        Every path outside the allowed folders gets the same refusal, so a client can't learn what exists.
        """
        if self.allowed_folders:
            with suppress(OSError, ValueError, RuntimeError):
                folder = (self.allowed_folders[0] / name).resolve()
                if self.allows_workspace(str(folder)):
                    return existing_folder(folder)
        raise _forbidden(f"the folder {one_line(name)}", "--workspace or --add-dir")


def _choose_limit(requested: Number | None, maximum: Number | None, flag: str) -> Number | None:
    if requested is None:
        return maximum
    if maximum is not None and requested > maximum:
        raise _forbidden(f"more than {maximum}", f"a higher {flag}")
    return requested


def _forbidden(what: str, flag: str) -> RequestRefused:
    return RequestRefused("forbidden", f"This server doesn't allow {what}. It must be started with {flag}.")
