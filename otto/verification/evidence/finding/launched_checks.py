"""Finding what a launcher runs, from the Makefile, `package.json` or shell script that it reads."""

import re
import shlex

from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.finding.named_files import scripts_run
from otto.verification.evidence.manifests import read_manifest, table_at
from otto.verification.evidence.runners.launchers.make import JUSTFILE_NAMES, MAKEFILE_NAMES
from otto.verification.evidence.runners.registry import runner_named
from otto.verification.evidence.runners.words import positional_values, unquoted
from otto.verification.evidence.test_files.makefiles import commands_of_targets

_MAX_DEPTH = 3
_MAX_CHECKS = 20
# A `test` script often starts the runner through a script with any name, such as `npm run unit`.
_RUNS_SCRIPT = re.compile(r"(?:(?:npm|pnpm|yarn|bun) run|pnpm|yarn) ([\w:.-]+)")


def is_launcher(check: Check) -> bool:
    return bool(check.runner) and runner_named(check.runner).is_launcher


def launched_checks(check: Check, tree: FileTree, depth: int = 0) -> list[Check]:
    """The checks that a check runs in the end. If its script can't be read, that is the check itself."""
    scripts = scripts_of(check, tree) if depth < _MAX_DEPTH else []
    cd = f"cd {shlex.quote(f'./{check.folder}')}"
    inner = [one for script in scripts[:_MAX_CHECKS] for one in checks_in(f"{cd}\n{script}", tree.root)]
    return [last for one in inner[:_MAX_CHECKS] for last in launched_checks(one, tree, depth + 1)] or [check]


def scripts_of(check: Check, tree: FileTree) -> list[str]:
    """The shell scripts that a check runs, in order."""
    if check.runner == "make":
        makefile = tree.first_text(check.folder, MAKEFILE_NAMES)
        is_elsewhere = any(word.startswith(("-C", "-f", "--directory", "--file")) for word in check.arguments)
        return [] if is_elsewhere else commands_of_targets(makefile, positional_values(check.arguments, ()))
    if check.runner == "npm":
        return _package_scripts(tree, check.folder, unquoted(check.start.split()[-1]))
    if check.runner == "just":
        # The group is the indented lines below `test`. They lose just's own `@` and `{{…}}`.
        recipe = re.search(
            r"(?m)^@?test\b.*\n((?:[ \t].*\n?)+)", tree.first_text(check.folder, JUSTFILE_NAMES)
        )
        return [re.sub(r"(?m)^\s*@|\{\{.*?\}\}", "", recipe[1])] if recipe else []
    if not check.runner and (script := _RUNS_SCRIPT.fullmatch(check.start)):
        return _package_scripts(tree, check.folder, script[1])
    if not check.runner:
        return [tree.text(path) for path in scripts_run(check, tree.root) if path.endswith(".sh")]
    return []


def _package_scripts(tree: FileTree, folder: str, name: str) -> list[str]:
    scripts = table_at(read_manifest(tree, folder, "package.json"), "scripts")
    name = "test" if name in ("t", "tst") else name
    return [script for key in (f"pre{name}", name) if isinstance(script := scripts.get(key), str)]
