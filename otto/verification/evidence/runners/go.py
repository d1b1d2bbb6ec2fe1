"""The runner for `go test`."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.runners.base import Runner, RunPlace
from otto.verification.evidence.runners.go_events import read_go_events, text_of_go_events
from otto.verification.evidence.runners.run_scripts import allow_output_as_log, install_wrapper, wrapper_logs
from otto.verification.evidence.runners.words import Argument, program_name, unquoted

# Any other option takes a value. The tests can define more, which Go passes on to them.
_FLAGS = {
    *("-a", "-n", "-v", "-x", "-c", "-h", "-help", "-race", "-msan", "-asan", "-cover", "-work", "-json"),
    *("-trimpath", "-modcacherw", "-linkshared", "-buildvcs", "-failfast", "-fullpath", "-short"),
    *("-benchmem", "-artifacts", "-update"),
}
_NOT_ESSENTIAL = {
    *("-v", "-x", "-work", "-json", "-failfast", "-fullpath", "-update", "-cover", "-covermode"),
    *("-coverpkg", "-coverprofile", "-cpuprofile", "-memprofile", "-blockprofile", "-mutexprofile"),
    *("-trace", "-outputdir", "-fuzz", "-fuzztime", "-fuzzminimizetime", "-bench", "-benchmem"),
    "-benchtime",
}
_CHOOSES_TESTS = {"", "-run", "-skip"}
_RUNS_NO_TEST = {"-c", "-n", "-h", "-help", "-list"}
_MAX_SELECTED_TESTS = 200


class GoRunner(Runner):
    """Runs tests with `go test`."""

    name = "go"

    def start_length(self, words: Sequence[str]) -> int:
        length = 4 if list(words[1:2]) == ["-C"] else 2
        if len(words) < length or program_name(words[0]) != "go" or unquoted(words[length - 1]) != "test":
            return 0
        return 0 if any(argument.option in _RUNS_NO_TEST for argument in _parse(words[length:])) else length

    def essential_arguments(self, arguments: Sequence[str]) -> list[str]:
        # Every run has `-count=1`.
        parsed = (argument for argument in _parse(arguments) if argument[:2] != ("-count", "1"))
        return [
            word for argument in parsed if argument.option not in _NOT_ESSENTIAL for word in argument.words
        ]

    def whole_suite_arguments(self, arguments: Sequence[str]) -> list[str]:
        return _prepended(_without(self.essential_arguments(arguments), _CHOOSES_TESTS), ["./..."])

    def project_command(self, tree: FileTree, folder: str) -> str:
        prefix = f"{folder}/" if folder else ""
        if not any(path.startswith(prefix) and path.endswith("_test.go") for path in tree.states):
            return ""
        # `./...` doesn't reach into the other modules of a workspace.
        workspace = re.sub(r"//.*", "", tree.text(f"{prefix}go.work"))
        modules = re.findall(r"(?m)^\s*(?:use\s+)?(\.(?:/\S*)?)\s*$", workspace)
        if modules:
            return "go test " + " ".join(shlex.quote(f"{module.rstrip('/')}/...") for module in modules)
        return "go test ./..." if tree.has_file(f"{prefix}go.mod") else ""

    def ask_for_report(self, place: RunPlace) -> None:
        install_wrapper(place, "go", "_test.go")

    def arguments_for_run(
        self, arguments: Sequence[str], selection: Selection | None, place: RunPlace
    ) -> list[str]:
        words = self.essential_arguments(arguments)
        if selection:
            words = _narrowed(words, selection, place)
        allow_output_as_log(place, "go")
        # The wrapper adds these too, but a `go` that is started by its path doesn't pass through it.
        return _prepended(words, ["-json", "-count=1"])

    def read_report(self, output: str, place: RunPlace) -> Report | None:
        return read_go_events(wrapper_logs(place, "go", output), place)

    def readable_output(self, output: str) -> str:
        return text_of_go_events(output)


def _parse(words: Sequence[str]) -> list[Argument]:
    """The arguments as Go reads them: `--run` and `-test.run` mean `-run`, and `-args` takes the rest."""
    arguments = []
    remaining = list(words)
    while remaining:
        word = remaining.pop(0)
        text = unquoted(word)
        name, equals, value = text.partition("=")
        option = "-" + name.lstrip("-").removeprefix("test.")
        if not text.startswith("-"):
            arguments.append(Argument("", text, (word,)))
        elif option == "-args":
            return [*arguments, Argument(option, "", (word, *remaining))]
        elif equals or option in _FLAGS or not remaining or remaining[0].startswith("-"):
            arguments.append(Argument(option, value, (word,)))
        else:
            arguments.append(Argument(option, unquoted(remaining[0]), (word, remaining.pop(0))))
    return arguments


def _without(words: Sequence[str], dropped: Collection[str]) -> list[str]:
    return [word for argument in _parse(words) if argument.option not in dropped for word in argument.words]


def _prepended(words: Sequence[str], added: Sequence[str]) -> list[str]:
    """The words with `added` first, or after `-C`, which must be first.

    Go looks for no package after an option that it doesn't know.
    """
    parsed = _parse(words)
    start = len(parsed[0].words) if parsed and parsed[0].option == "-C" else 0
    return [*words[:start], *added, *words[start:]]


def _narrowed(words: list[str], selection: Selection, place: RunPlace) -> list[str]:
    """The arguments that run only the selection's packages, and if possible only its tests."""
    parsed = _parse(words)
    if not selection.files and 0 < len(selection.tests) <= _MAX_SELECTED_TESTS:
        names = [re.match(r"\.(\w+)", test.id.removeprefix(test.unit)) for test in selection.tests]
        if all(names) and not any(argument.option in ("-run", "-args") for argument in parsed):
            pattern = "|".join(sorted({name[1] for name in names if name}))
            words = [*words, shlex.quote(f"-run=^({pattern})$")]
    files = {*selection.files, *(test.file for test in selection.tests)}
    packages = [argument.value for argument in parsed if not argument.option]
    has_all_files = all(test.file.endswith(".go") for test in selection.tests)
    if packages != ["./..."] or not has_all_files or any(argument.option == "-C" for argument in parsed):
        return words
    folders = {
        posixpath.dirname(file) for file in files if file.endswith(".go") and place.tree.has_file(file)
    }
    relative = sorted(posixpath.relpath(folder or ".", place.folder or ".") for folder in folders)
    if not relative or not all(_is_in_all_packages(folder, place) for folder in relative):
        return words
    # With `...`, a folder whose files all have another build tag is no error.
    patterns = ["." if folder == "." else shlex.quote(f"./{folder}/...") for folder in relative]
    return _prepended(_without(words, {""}), patterns)


def _is_in_all_packages(folder: str, place: RunPlace) -> bool:
    """Whether `./...` covers a folder, which is relative to that of the run."""
    parts = [] if folder == "." else folder.split("/")
    if any(part.startswith((".", "_")) or part in ("testdata", "vendor") for part in parts):
        return False
    modules = (posixpath.join(place.folder, *parts[: index + 1], "go.mod") for index in range(len(parts)))
    return not any(map(place.tree.has_file, modules))
