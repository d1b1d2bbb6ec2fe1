"""Building the parts that run checks from a turn's context."""

from collections.abc import Callable
from functools import partial

from otto.agent.turn_context import TurnContext
from otto.sessions.saved_outputs import RUN_RESULTS_FOLDER
from otto.verification.evidence.check_runner import CheckRunner
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.known_checks import KnownChecks
from otto.verification.evidence.run_cache import RunCache
from otto.verification.evidence.tree_scanner import TreeScanner
from otto.verification.evidence.views.base import ViewedWorkspace

# A run gets at least this long, even if the turn's time is nearly used up.
_MIN_SECONDS = 1.0


class _WorkspaceMemory:
    """What a session remembers about one workspace from turn to turn."""

    def __init__(self, scanner: TreeScanner) -> None:
        self.scanner = scanner
        self.known_checks = KnownChecks()

    async def close(self) -> None:
        """It holds nothing that must be released."""


async def scan_workspace(context: TurnContext) -> FileTree:
    """The workspace's files as they are now. Where changes aren't recorded, the tree is empty."""
    environment = context.environment
    if environment.tracker:
        return await _memory(context).scanner.scan_in_thread()
    return FileTree(
        root=environment.execution.cwd,
        states={},
        rebuilt=(),
        dependencies="",
        blob_store=environment.blob_store,
    )


async def new_check_runner(
    context: TurnContext, conditions: Callable[[], str], expects_edits: Callable[[], bool]
) -> CheckRunner:
    """The turn's runner of checks. The caller must close its views."""
    from otto.verification.evidence.views.choose import views_for

    environment = context.environment
    workspace = ViewedWorkspace(
        root=environment.root or environment.execution.cwd,
        extra_folders=environment.extra_folders,
        execution=environment.execution,
        tracker=environment.tracker,
        storage=context.home.cache / "views",
        session_began_ns=_session_began_ns(context),
    )
    return CheckRunner(
        views=await views_for(workspace),
        queue=environment.run_queue,
        cache=RunCache(environment.output_folder / RUN_RESULTS_FOLDER),
        scan=partial(scan_workspace, context),
        conditions=conditions,
        expects_edits=expects_edits,
        time_limit=lambda: min(
            context.settings.command_timeout, max(_MIN_SECONDS, context.budget.seconds_left)
        ),
        shell=environment.execution.base_executor.shell,
        secrets=context.secrets,
        unmask=environment.command_variables.unmasked,
        emit=context.journal.emit,
        known_checks=known_checks(context),
    )


def known_checks(context: TurnContext) -> KnownChecks:
    return _memory(context).known_checks


def _memory(context: TurnContext) -> _WorkspaceMemory:
    environment = context.environment
    root = environment.root or environment.execution.cwd
    hidden = environment.workspace.hidden if environment.workspace else ()
    began_ns = _session_began_ns(context)
    return environment.session_objects.get(
        (_WorkspaceMemory, root),
        lambda: _WorkspaceMemory(TreeScanner(root, environment.blob_store, hidden, began_ns)),
    )


def _session_began_ns(context: TurnContext) -> int:
    return int(context.journal.entries[0].at * 10**9)
