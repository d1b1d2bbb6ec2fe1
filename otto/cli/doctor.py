"""The implementation of `otto doctor`: run the checks in `otto.setup.doctor` and print their findings."""

import asyncio
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from otto.config.home import Home
from otto.core.errors import OttoError
from otto.core.text import one_line, plural
from otto.routing.router import Router
from otto.runtime import event_loop
from otto.runtime.runtime import AgentRuntime
from otto.setup.doctor.endpoints import check_endpoints
from otto.setup.doctor.files import check_files
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.keys import check_keys
from otto.setup.doctor.mcp_servers import check_mcp_servers
from otto.setup.doctor.programs import check_programs
from otto.setup.doctor.terminal import TerminalInfo, check_terminal
from otto.setup.doctor.tools import check_tools

_STATUS_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}
# A finding's message and its fix are each cut to this length.
_MAX_TEXT_CHARS = 1000


def run_doctor(as_json: bool) -> int:
    """Run every check and print the findings. Return exit code 1 if any check failed."""
    console = Console()
    is_tty = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    terminal = TerminalInfo(is_tty, *console.size, console.color_system, console.encoding)
    findings = event_loop.run(_run_checks(dict(os.environ), terminal, None if as_json else console))
    failed = sum(finding.status == "fail" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": not failed, "findings": [asdict(finding) for finding in findings]}))
    else:
        warned = sum(finding.status == "warn" for finding in findings)
        console.print(Text(f"{plural(failed, 'failure')}, {plural(warned, 'warning')}.", "bold"))
    return 1 if failed else 0


async def _run_checks(
    environ: Mapping[str, str], terminal: TerminalInfo, console: Console | None
) -> list[Finding]:
    """Run the checks, and print their findings if there is a console.

    The quick checks are printed first, because trying an endpoint can take minutes while a model loads.
    """
    home = Home.locate(environ)
    # These checks run before the runtime is created, because creating it changes the file permissions of
    # Otto's home and opens the databases there.
    groups = await asyncio.gather(
        check_keys(home, environ),
        check_files(home, environ),
        check_programs(environ),
        check_terminal(terminal, environ),
    )
    findings = [finding for group in groups for finding in group]
    if not console:
        return findings + await _check_with_runtime(environ, findings)
    _print_findings(console, findings)
    with console.status(Text("Trying each endpoint…")):
        endpoints = await _check_with_runtime(environ, findings)
    _print_findings(console, endpoints)
    return findings + endpoints


async def _check_with_runtime(
    environ: Mapping[str, str], earlier_findings: Sequence[Finding]
) -> list[Finding]:
    """Check the endpoints, MCP servers and tools, or report that Otto can't start."""
    try:
        runtime = AgentRuntime(environ)
    except OttoError as error:
        check = DoctorCheck("endpoints", "all")
        if any(finding.area == "files" and finding.status == "fail" for finding in earlier_findings):
            return [check.warn("Not checked, as Otto can't start.", "Fix the files above, and check again.")]
        return [check.fail(f"Otto can't start. {error}", "Fix that, and check again.")]
    try:
        findings = await check_endpoints(runtime.home, runtime.config, runtime.gateway, runtime.http_client)
        findings += await check_mcp_servers(runtime.home, runtime.config)
        return findings + check_tools(environ, Router(runtime.config, runtime.gateway))
    finally:
        await runtime.close()


def _print_findings(console: Console, findings: Sequence[Finding]) -> None:
    for area, group in groupby(findings, lambda finding: finding.area):
        table = Table.grid(padding=(0, 2))
        table.add_column(width=6, no_wrap=True)
        table.add_column(width=max(8, min(20, console.width // 4)), overflow="fold")
        table.add_column(overflow="fold")
        for finding in group:
            details = Text(one_line(finding.message, _MAX_TEXT_CHARS))
            if finding.fix:
                details.append("\nFix: ", "bold").append(one_line(finding.fix, _MAX_TEXT_CHARS))
            status = Text(f"  {finding.status}", _STATUS_STYLES[finding.status])
            table.add_row(status, Text(one_line(finding.subject)), details)
        console.print(Text(area.capitalize(), "bold"), table, Text())
