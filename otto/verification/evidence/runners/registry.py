"""The list of runners, and running a check through them."""

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import REPORT_FOLDER_VARIABLE, Runner, RunPlace
from otto.verification.evidence.runners.cargo import CargoRunner
from otto.verification.evidence.runners.go import GoRunner
from otto.verification.evidence.runners.jest import JestRunner
from otto.verification.evidence.runners.junit_xml import read_junit_report, with_reports_copied
from otto.verification.evidence.runners.launchers.gradle import GradleLauncher
from otto.verification.evidence.runners.launchers.make import JustLauncher, MakeLauncher
from otto.verification.evidence.runners.launchers.maven import MavenLauncher
from otto.verification.evidence.runners.launchers.other_programs import OtherTestProgram, ProveLauncher
from otto.verification.evidence.runners.launchers.package_scripts import PackageScriptLauncher
from otto.verification.evidence.runners.launchers.tox import NoxLauncher, ToxLauncher
from otto.verification.evidence.runners.mocha import MochaRunner
from otto.verification.evidence.runners.node_test import NodeTestRunner
from otto.verification.evidence.runners.pytest_runner import PytestRunner
from otto.verification.evidence.runners.python_path import with_hooks_in_assignments, wrap_python_programs
from otto.verification.evidence.runners.report_parts import merge_reports
from otto.verification.evidence.runners.tap import read_tap_report
from otto.verification.evidence.runners.unittest_runner import UnittestRunner
from otto.verification.evidence.runners.vitest import VitestRunner

RUNNERS: tuple[Runner, ...] = (
    PytestRunner(),
    UnittestRunner(),
    NodeTestRunner(),
    VitestRunner(),
    JestRunner(),
    MochaRunner(),
    CargoRunner(),
    GoRunner(),
    PackageScriptLauncher(),
    MavenLauncher(),
    GradleLauncher(),
    MakeLauncher(),
    JustLauncher(),
    ToxLauncher(),
    NoxLauncher(),
    ProveLauncher(),
    OtherTestProgram(),
)


def runner_named(name: str) -> Runner:
    return next(runner for runner in RUNNERS if runner.name == name)


def prepare_command(check: Check, selection: Selection | None, place: RunPlace) -> str:
    """The command line for one run of `check`. This also sets `place.variables` to ask for reports."""
    place.variables[REPORT_FOLDER_VARIABLE] = str(place.scratch)
    for runner in RUNNERS:
        runner.ask_for_report(place)
    command = check.command
    if check.runner:
        runner = runner_named(check.runner)
        arguments = runner.arguments_for_run(check.arguments, selection, place)
        command = " ".join((with_hooks_in_assignments(check.start, place), *arguments))
        if not runner.is_launcher:
            return command
    wrap_python_programs(place)
    return with_reports_copied(command, place)


def read_reports(output: str, place: RunPlace) -> Report | None:
    """The results from every runner that had a part in the run, or None if there are none.

    JUnit XML and TAP count only when nothing else does, as they may repeat the same tests by other names.
    """
    from_runners = merge_reports(runner.read_report(output, place) for runner in RUNNERS)
    return from_runners or read_junit_report(place) or read_tap_report(output, place)


def readable_output(output: str) -> str:
    """The output as a person would have seen it, had Otto not asked for reports."""
    for runner in RUNNERS:
        output = runner.readable_output(output)
    return output
