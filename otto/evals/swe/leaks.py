"""Recognising files in a SWE-bench container image that reveal the task's fix or its tests.

For example, an image may have a later release of the same package installed.
"""

from collections.abc import Mapping

# A shorter line could appear in any file by chance.
_MIN_DISTINCTIVE_CHARS = 24


def distinctive_added_lines(patch: str) -> dict[str, set[str]]:
    """For each file in a patch, the added lines that are long enough to identify it."""
    lines_by_file: dict[str, set[str]] = {}
    current_file_lines: set[str] = set()
    for line in patch.split("\n"):
        if line.startswith("+++ b/"):
            path = line.removeprefix("+++ b/").partition("\t")[0].strip()
            current_file_lines = lines_by_file.setdefault(path, set())
        elif line.startswith("+"):
            text = line.removeprefix("+").strip()
            if len(text) >= _MIN_DISTINCTIVE_CHARS:
                current_file_lines.add(text)
    return lines_by_file


def suspect_file_filter(paths: list[str]) -> list[str]:
    """Arguments for `find` that select patches, grading scripts, and other copies of the files in `paths`."""
    arguments = ["-name", "*.patch", "-o", "-name", "*.diff", "-o", "-name", "eval.sh"]
    for path in paths:
        folder_and_name = "/".join(path.split("/")[-2:])
        arguments += ["-o", "-path", f"*/{folder_and_name}*"]
    return arguments


def leaking_files(new_lines_by_file: Mapping[str, set[str]], grep_output: str) -> list[str]:
    """The files that contain at least half of the new lines of any one patched file.

    `grep_output` is from `grep -HZ`, so each of its lines is a path, a null character and a matching line.
    """
    matches_by_file: dict[str, list[str]] = {}
    for match in grep_output.split("\n"):
        file, _, line = match.partition("\0")
        if file.startswith("/"):
            matches_by_file.setdefault(file, []).append(line)
    return sorted(
        file
        for file, matches in matches_by_file.items()
        if any(_contains_half("\n".join(matches), new_lines) for new_lines in new_lines_by_file.values())
    )


def _contains_half(text: str, lines: set[str]) -> bool:
    return bool(lines) and 2 * sum(line in text for line in lines) >= len(lines)
