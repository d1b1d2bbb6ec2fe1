"""Starting one program under a policy, in the way of the keeper's back end. Everything here blocks."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path

from otto.execution.process import SpawnedCommand
from otto.execution.sandbox import bubblewrap, git_denied_files, landlock, replacement_files, seatbelt
from otto.execution.sandbox.denied_search import MAX_DENIED_PATHS
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.execution.shells import find_program
from otto.files.path_text import home_folder, real_path

if sys.platform != "win32":
    from otto.execution.sandbox.landlock_mounts import cover
    from otto.execution.sandbox.supervisor_client import READY, BackendArguments, SupervisorClient

assert sys.platform != "win32"


class Launcher:
    def __init__(self, read_only: bool) -> None:
        self._read_only = read_only
        self.indexes = git_denied_files.MarkedIndexes()
        self.mount_points: set[Path] = set()

    def launch(
        self,
        supervisor: SupervisorClient,
        policy: SandboxPolicy,
        argv: list[str],
        cwd: Path,
        environ: Mapping[str, str],
        stdin: bool = False,
    ) -> SpawnedCommand:
        layout = ResolvedPolicy(policy, self._read_only, supervisor.folder)
        layout.hide_home()
        layout.hide_denied()
        if len(layout.denied_paths) > MAX_DENIED_PATHS:
            raise OSError(
                f"the deny rules cover {len(layout.denied_paths):,} files, and the sandbox can hide {MAX_DENIED_PATHS}. "
                "The person can deny their folders instead, with `otto permissions`"
            )
        environ = self._clean_settings(supervisor, layout, environ)
        environ = self._blind_git(supervisor, layout, environ) if policy.denied_search else environ
        return self._start(supervisor, layout, argv, cwd, git_denied_files.with_settings(environ, {}), stdin)

    def _clean_settings(
        self, supervisor: SupervisorClient, layout: ResolvedPolicy, environ: Mapping[str, str]
    ) -> Mapping[str, str]:
        """Keeps the credentials in settings files from the command. Returns its variables."""
        if supervisor.has_namespaces:
            for path, text in layout.cleaned_settings.items():
                layout.replacements[path] = str(replacement_files.save(supervisor.folder, text))
            return environ
        if not layout.cleaned_settings or not (home := layout.policy.hidden_home):
            return environ
        texts = {}
        for path in home.git_files():
            with suppress(OSError):
                if layout.access(path) != "hide":
                    texts[path] = layout.cleaned_settings.get(path) or Path(path).read_bytes()
        layout.rules |= dict.fromkeys(layout.cleaned_settings, "hide")
        if texts.keys().isdisjoint(layout.cleaned_settings):
            return environ
        # Git stops at a settings file that it can't read.
        settings = replacement_files.git_settings_copy(
            supervisor.folder, home.git_settings_files(), texts, home_folder(environ)
        )
        return {**environ, "GIT_CONFIG_GLOBAL": str(settings)}

    def _blind_git(
        self, supervisor: SupervisorClient, layout: ResolvedPolicy, environ: Mapping[str, str]
    ) -> Mapping[str, str]:
        """Makes git pass over the denied files. Returns the command's variables."""

        def run_inside(argv: list[str], cwd: Path, writable: Path) -> int:
            wider = copy(layout)
            wider.rules = layout.rules | {str(writable): "write"}
            quiet = ["/bin/sh", "-c", READY + 'exec "$0" "$@" >/dev/null 2>&1', *argv]
            started = self._start(supervisor, wider, quiet, cwd, environ, False)
            try:
                return started.child.wait()
            finally:
                os.close(started.output_read_end)
                os.close(started.output_write_end)

        if not (git := find_program("git", environ)):
            return environ
        copies = self.indexes.copies(layout, supervisor.folder, run_inside)
        changed = git_denied_files.with_settings(
            environ, git_denied_files.settings_for_denied(layout, supervisor.folder, environ)
        )
        if supervisor.has_namespaces:
            layout.replacements |= {index: str(path) for index, path in copies.items()}
        elif copies:
            changed["PATH"] = (
                f"{git_denied_files.wrapper(git, copies, supervisor.folder)}:{environ.get('PATH', os.defpath)}"
            )
        return changed

    def _start(
        self,
        supervisor: SupervisorClient,
        layout: ResolvedPolicy,
        argv: list[str],
        cwd: Path,
        environ: Mapping[str, str],
        stdin: bool,
    ) -> SpawnedCommand:
        if supervisor.backend_name == "bubblewrap":
            needed = [sys.prefix, sys.base_prefix, str(cwd), *bubblewrap.needed_by(environ)]
            options = bubblewrap.options(layout, supervisor.folder, cwd, needed, self.mount_points)
            how = BackendArguments([supervisor.program], options)
        elif supervisor.backend_name == "landlock":
            how = BackendArguments(
                grants=landlock.grants(layout, cover(supervisor, layout) if supervisor.has_namespaces else ())
            )
        else:
            how = BackendArguments(seatbelt.command_prefix(layout, str(real_path(supervisor.temp))))
        return supervisor.start(how, argv, cwd, environ, stdin)
