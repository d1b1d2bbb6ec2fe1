"""The list of runners, and running a check through them."""

from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.cargo import CargoRunner
from otto.verification.evidence.runners.go import GoRunner
from otto.verification.evidence.runners.jest import JestRunner
from otto.verification.evidence.runners.node_test import NodeTestRunner
from otto.verification.evidence.runners.pytest_runner import PytestRunner
from otto.verification.evidence.runners.unittest_runner import UnittestRunner
from otto.verification.evidence.runners.vitest import VitestRunner

RUNNERS: tuple[Runner, ...] = (
    PytestRunner(),
    UnittestRunner(),
    NodeTestRunner(),
    VitestRunner(),
    JestRunner(),
    CargoRunner(),
    GoRunner(),
)


def runner_named(name: str) -> Runner:
    return next(runner for runner in RUNNERS if runner.name == name)


def prepare_command(check: Check, selection: Selection | None, place: RunPlace) -> str:
    """The command line for one run of `check`. This also sets `place.variables` to ask for reports."""
    for runner in RUNNERS:
        runner.ask_for_report(place)
    if not check.runner:
        return check.command
    arguments = runner_named(check.runner).arguments_for_run(check.arguments, selection, place)
    return " ".join((check.start, *arguments))


def read_reports(output: str, place: RunPlace) -> Report | None:
    """The results from every runner that had a part in the run, or None if none did."""
    reports = [report for runner in RUNNERS if (report := runner.read_report(output, place))]
    if not reports:
        return None
    merged = Report()
    for report in reports:
        merged.tests |= report.tests
        merged.load_errors |= report.load_errors
    return merged


def readable_output(output: str) -> str:
    """The output as a person would have seen it, had Otto not asked for reports."""
    for runner in RUNNERS:
        output = runner.readable_output(output)
    return output
