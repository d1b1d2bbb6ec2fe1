"""The runner for pytest."""

import posixpath
import re
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.pytest_fallback import read_fallback_report
from otto.verification.evidence.runners.python_projects import (
    module_start_length,
    python_command,
    python_test_files,
    uses_pytest,
)
from otto.verification.evidence.runners.python_reports import (
    install_hooks,
    pytest_fallback_options,
    read_records,
    write_settings,
)
from otto.verification.evidence.runners.report_parts import merge_reports
from otto.verification.evidence.runners.words import (
    has_option,
    parse_arguments,
    program_name,
    without_test_choices,
)

# The options of pytest and of its common plugins that take a value.
_WITH_VALUE = frozenset(
    """-k -m -c -o -p -n -r -W --maxfail --tb --color --code-highlight --capture --show-capture --durations
    --durations-min --verbosity --junitxml --junit-xml --junit-prefix --deselect --ignore --ignore-glob
    --rootdir --confcutdir --basetemp --import-mode --override-ini --config-file --assert --pythonwarnings
    --log-level --log-cli-level --log-file --log-format --lfnf --last-failed-no-failures --doctest-glob
    --cov --cov-report --cov-config --cov-fail-under --numprocesses --dist --timeout --html --reruns
    --inline-snapshot --asyncio-mode --ds""".split()  # noqa: SIM905
)
_RUN_NO_TEST = frozenset(
    """-h --help -V --version --co --collect-only --collectonly --fixtures --funcargs --fixtures-per-test
    --markers --setup-only --setup-plan --cache-show""".split()  # noqa: SIM905
)
_INESSENTIAL = frozenset(
    """-r --quiet --verbose --verbosity --tb --color --code-highlight --show-capture --showlocals --full-trace
    --no-header --no-summary --disable-warnings --disable-pytest-warnings --durations --durations-min
    --junitxml --junit-xml --junit-prefix --html --cov-report --capture
    --exitfirst --maxfail --lf --last-failed --ff --failed-first --nf --new-first --lfnf
    --last-failed-no-failures --sw --stepwise --sw-skip --stepwise-skip --sw-reset --stepwise-reset
    --cache-clear --pdb --trace -f --looponfail
    --snapshot-update --force-regen --regen-all --inline-snapshot""".split()  # noqa: SIM905
)
# Flags of one letter, which may be joined, as in `-xvs`.
_INESSENTIAL_FLAGS = re.compile(r"-[qvxsl]+(r\w+)?")
_CHOOSE_TESTS = frozenset({"-k", "-m", "--deselect", "--ignore", "--ignore-glob", "--pyargs"})
_CONFIGURATION_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")


class PytestRunner(Runner):
    """Runs tests with pytest."""

    name = "pytest"

    def start_length(self, words: Sequence[str]) -> int:
        is_program = bool(words) and program_name(words[0]) in ("pytest", "py.test", "pytest-3")
        length = 1 if is_program else module_start_length(words, "pytest")
        return 0 if has_option(words[length:], _RUN_NO_TEST, _WITH_VALUE) else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        return [
            word
            for argument in parse_arguments(arguments, _WITH_VALUE)
            if argument.option not in _INESSENTIAL and not _INESSENTIAL_FLAGS.fullmatch(argument.option)
            for word in argument.words
        ]

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        essential = self.essential_arguments(arguments)
        return without_test_choices(essential, _CHOOSE_TESTS, _WITH_VALUE, _looks_like_tests)

    def project_command(self, tree: FileTree, folder: str) -> str:
        if python_test_files(tree, folder) and uses_pytest(tree, folder):
            return f"{python_command(tree, folder)} -m pytest"
        return ""

    def ask_for_report(self, place: RunPlace) -> None:
        install_hooks(place)
        configuration = (place.tree.text(posixpath.join(place.folder, name)) for name in _CONFIGURATION_FILES)
        options = place.variables.get("PYTEST_ADDOPTS", "")
        # Without that plugin, pytest would refuse the options.
        if not any("no:junitxml" in text for text in (options, *configuration)):
            place.variables["PYTEST_ADDOPTS"] = options + pytest_fallback_options(place)

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        write_settings(place, selection=selection, is_direct=True)
        return self.essential_arguments(arguments)

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        return merge_reports([read_records(self.name, place), read_fallback_report(output, place)])


def _looks_like_tests(text: str) -> bool:
    return "/" in text or ".py" in text or text.startswith(("test", "."))
