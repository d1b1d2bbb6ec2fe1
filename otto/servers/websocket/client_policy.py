"""The most that the operator lets a client ask for."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from otto.core.messages import Json
from otto.core.options import Options, Permissions, Profile
from otto.core.text import one_line
from otto.embed.options import check_options, existing_folder, parse_model
from otto.servers.websocket.params import OpenParams
from otto.servers.websocket.protocol import RequestRefused

N = TypeVar("N", int, float)

# From the least allowed to the most.
_PERMISSIONS: tuple[Permissions, ...] = ("plan", "ask", "auto", "full")
_PROFILES: tuple[Profile, ...] = ("minimal", "files", "full")


@dataclass(frozen=True)
class ClientPolicy:
    """`flags` holds the operator's choices, each a default and most of them a ceiling too."""

    flags: Options

    @property
    def folders(self) -> tuple[Path, ...]:
        return (self.flags.workspace, *self.flags.extra_folders) if self.flags.workspace else ()

    @property
    def permissions(self) -> Permissions:
        return self.flags.permissions or "auto"

    @property
    def confined(self) -> bool:
        """Whether a client must stay in the folders and the sandbox, even with its own approval."""
        return self.permissions != "full"

    def described(self) -> Json:
        folders = list(map(str, self.folders))
        return {"folders": folders, "permissions": self.permissions, "profile": self.flags.profile}

    def covers(self, workspace: str | None) -> bool:
        return workspace is None or any(map(Path(workspace).is_relative_to, self.folders))

    def permitted(self, wanted: Permissions) -> Permissions:
        if _PERMISSIONS.index(wanted) > _PERMISSIONS.index(self.permissions):
            raise _forbidden(f"permissions above {self.permissions}", f"--permissions {wanted}")
        return wanted

    def options(self, asked: OpenParams, setting: Permissions, saved_workspace: str | None) -> Options:
        flags, usual_profile = self.flags, self.flags.profile
        # A shell could run adb itself, and so get round the phone's guard.
        profile = asked.profile or ("files" if asked.phone and usual_profile == "full" else usual_profile)
        if _PROFILES.index(profile) > _PROFILES.index(flags.profile):
            raise _forbidden(f"a profile above {flags.profile}", f"--profile {profile}")
        if asked.trust and not flags.trust:
            raise _forbidden("`trust`", "--trust")
        if asked.checks and self.confined:
            raise _forbidden("`checks`, which run unasked", "--permissions full")
        if asked.container not in (None, flags.container):
            raise _forbidden("that container", "--container")
        usual = flags.permissions or min(setting, self.permissions, key=_PERMISSIONS.index)
        workspace = saved_workspace if asked.workspace is None else asked.workspace
        options = Options(
            workspace=None if workspace is None else self._folder(workspace),
            workspace_chosen=True,
            extra_folders=tuple(map(self._folder, asked.add_dirs)),
            resume=asked.resume,
            model=parse_model(asked.model) or flags.model,
            permissions=self.permitted(asked.permissions or usual),
            max_calls=_within(asked.max_calls, flags.max_calls, "--max-calls"),
            max_cost=_within(asked.max_cost, flags.max_cost, "--max-cost"),
            verify=flags.verify if asked.verify is None else asked.verify,
            attended=asked.attended,
            checks=tuple(asked.checks),
            container=flags.container,
            host_ports=flags.host_ports,
            trust=asked.trust,
            profile=profile,
            attaches_anywhere=not self.confined,
        )
        check_options(options)
        return options

    def _folder(self, name: str) -> Path:
        """Links are followed first. What lies outside is refused alike, whether or not it exists."""
        with suppress(OSError, ValueError, RuntimeError):
            if self.folders and self.covers(str(folder := (self.folders[0] / name).resolve())):
                return existing_folder(folder)
        raise _forbidden(f"the folder {one_line(name)}", "--workspace or --add-dir")


def _within(asked: N | None, most: N | None, flag: str) -> N | None:
    if asked is not None and most is not None and asked > most:
        raise _forbidden(f"more than {most}", f"a higher {flag}")
    return most if asked is None else asked


def _forbidden(what: str, flag: str) -> RequestRefused:
    return RequestRefused("forbidden", f"This server doesn't allow {what}. It must be started with {flag}.")
