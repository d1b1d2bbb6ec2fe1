"""Starting one program under a sandbox policy, with whichever back end the supervisor uses.

A back end is a kind of sandbox: bubblewrap, Landlock or Seatbelt. The supervisor is the process that starts
commands inside the sandbox (see `supervisor_client.py`). Every function here blocks the calling thread.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from otto.execution.process import SpawnedCommand
from otto.execution.sandbox import git_denied_files, landlock, replacement_files, seatbelt
from otto.execution.sandbox.denied_search import MAX_DENIED_PATHS
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.execution.shells import find_program
from otto.files.path_text import home_folder, real_path

if sys.platform != "win32":
    from otto.execution.sandbox import bubblewrap
    from otto.execution.sandbox.landlock_mounts import update_mounts
    from otto.execution.sandbox.supervisor_client import REPORT_READY, BackendArguments, SupervisorClient

assert sys.platform != "win32"


class SandboxLauncher:
    """Starts programs in the sandbox. It keeps the files that it made for them, to reuse or to remove."""

    def __init__(self) -> None:
        self.marked_indexes = git_denied_files.MarkedIndexes()
        self._temp_mount_points: set[Path] = set()

    def launch(
        self,
        supervisor: SupervisorClient,
        resolved: ResolvedPolicy,
        argv: list[str],
        *,
        cwd: Path,
        environ: Mapping[str, str],
        stdin: bool = False,
    ) -> SpawnedCommand:
        """Start `argv`, which must be as `SupervisorClient.start` describes. `resolved` is not changed."""
        if len(resolved.denied_paths) > MAX_DENIED_PATHS:
            raise OSError(
                f"the deny rules cover {len(resolved.denied_paths):,} files, "
                f"and the sandbox can hide {MAX_DENIED_PATHS}. "
                "The person can deny their folders instead, with `otto permissions` in a terminal"
            )
        resolved = resolved.copy()
        environ = _hide_credentials_in_settings(supervisor, resolved, environ)
        if resolved.policy.denied_search:
            environ = self._hide_denied_files_from_git(supervisor, resolved, environ)
        # This drops any git setting that depends on a variable which commands don't get.
        environ = git_denied_files.with_git_settings(environ, {})
        limits = self._backend_arguments(supervisor, resolved, cwd, environ)
        return supervisor.start(limits, argv, cwd, environ, stdin=stdin)

    def clean_up(self) -> None:
        """Remove the empty folders that bubblewrap left in the temp folder. No command may be running."""
        bubblewrap.remove_mount_points(self._temp_mount_points)

    def _hide_denied_files_from_git(
        self, supervisor: SupervisorClient, resolved: ResolvedPolicy, environ: Mapping[str, str]
    ) -> Mapping[str, str]:
        """Make git skip the files that deny rules cover.

        This adds to `resolved`, and returns the new environment variables.
        """

        def run_in_sandbox(argv: list[str], cwd: Path, writable: Path) -> int:
            with_writable = resolved.copy()
            with_writable.rules[str(writable)] = "write"
            limits = self._backend_arguments(supervisor, with_writable, cwd, environ)
            silent_argv = ["/bin/sh", "-c", REPORT_READY + 'exec "$0" "$@" >/dev/null 2>&1', *argv]
            return supervisor.start(limits, silent_argv, cwd, environ, stdin=False).wait_and_close()

        git = find_program("git", environ)
        if not git:
            return environ
        index_copies = self.marked_indexes.copies(resolved, supervisor.folder, run_in_sandbox)
        settings = git_denied_files.settings_for_denied_files(resolved, supervisor.folder, environ)
        new_environ = git_denied_files.with_git_settings(environ, settings)
        if supervisor.has_namespaces:
            resolved.replacements |= {index: str(copy) for index, copy in index_copies.items()}
        elif index_copies:
            wrapper_folder = git_denied_files.save_git_wrapper(git, index_copies, supervisor.folder)
            new_environ["PATH"] = f"{wrapper_folder}:{environ.get('PATH', os.defpath)}"
        return new_environ

    def _backend_arguments(
        self, supervisor: SupervisorClient, resolved: ResolvedPolicy, cwd: Path, environ: Mapping[str, str]
    ) -> BackendArguments:
        if supervisor.backend_name == "bubblewrap":
            view = bubblewrap.view_spec(resolved, supervisor.folder, cwd, environ, self._temp_mount_points)
            return BackendArguments(view=view)
        if supervisor.backend_name == "landlock":
            covered_paths = update_mounts(supervisor, resolved) if supervisor.has_namespaces else ()
            return BackendArguments(landlock_grants=landlock.grants(resolved, covered_paths))
        prefix = seatbelt.command_prefix(resolved, str(real_path(supervisor.temp)))
        return BackendArguments(seatbelt_prefix=prefix)


def _hide_credentials_in_settings(
    supervisor: SupervisorClient, resolved: ResolvedPolicy, environ: Mapping[str, str]
) -> Mapping[str, str]:
    """Keep the command from reading credentials in the user's settings files.

    This adds to `resolved`, and returns the new variables. Where mounts are possible, a cleaned copy is
    mounted over each file. Elsewhere the files are hidden.
    """
    if supervisor.has_namespaces:
        for path, text in resolved.cleaned_settings.items():
            resolved.replacements[path] = str(replacement_files.save(supervisor.folder, text))
        return environ
    home = resolved.policy.hidden_home
    if not resolved.cleaned_settings or not home:
        return environ
    git_settings_texts = {}
    for path in home.git_settings_with_includes():
        with suppress(OSError):
            if resolved.access(path) != "hide":
                git_settings_texts[path] = resolved.cleaned_settings.get(path) or Path(path).read_bytes()
    resolved.rules |= dict.fromkeys(resolved.cleaned_settings, "hide")
    if git_settings_texts.keys().isdisjoint(resolved.cleaned_settings):
        return environ
    # Git stops at a settings file that it can't read, so it is pointed at a cleaned copy.
    copy = replacement_files.save_git_settings(
        supervisor.folder, home.git_settings_files(), git_settings_texts, home_folder(environ)
    )
    return {**environ, "GIT_CONFIG_GLOBAL": str(copy)}
