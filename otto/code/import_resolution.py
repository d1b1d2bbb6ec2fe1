"""Which of the workspace's files an import names, as far as paths alone can tell."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from otto.code.file_types import extension_of, language_of
from otto.code.symbols import Import

# A file with such a name stands for its folder.
_FRONTS = ("__init__", "index", "mod", "lib", "main")
_SCRIPTS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")


class ImportResolver:
    """`go` gives the folder of each Go module, by the module's name."""

    def __init__(self, paths: Collection[str], go: Mapping[str, str]) -> None:
        self._paths = paths
        self._go = sorted(go.items(), reverse=True)
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_folder: defaultdict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = {}
        self._resolved: dict[tuple[str, ...], list[str]] = {}
        for path in paths:
            folder, _, name = path.rpartition("/")
            self._by_name[name].append(path)
            self._by_folder[folder].append(path)

    def named(self, module: str) -> list[str]:
        """The files that a person may mean by `pkg.mod`, `a::b` or `src/util`."""
        stems = {module.removeprefix("./"), re.sub(r"\.|::", "/", module.removeprefix("crate::"))}
        ends = (
            "",
            ".py",
            "/__init__.py",
            ".rs",
            "/mod.rs",
            ".java",
            ".h",
            *_SCRIPTS,
            "/index.ts",
            "/index.js",
        )
        return sorted({path for stem in stems for end in ends for path in self._ending_in(stem + end)})

    def clues(self, path: str) -> set[str]:
        """Words of which an import of this file has one, unless it is relative to the file's own folder."""
        folder, _, name = path.rpartition("/")
        stem, language = name.partition(".")[0], language_of(path)
        clues = {stem}
        if stem in _FRONTS or language in ("go", "java"):
            clues.add(posixpath.basename(folder))
        if language == "go":
            clues.update(module for module, home in self._go if home == folder)
        if language == "rust" and stem == "lib":
            clues.add(posixpath.basename(posixpath.dirname(folder)).replace("-", "_"))
        return clues - {""}

    def resolve(self, path: str, found: Import) -> list[str]:
        folder, language = path.rpartition("/")[0], language_of(path)
        key = (path if language == "rust" else folder, language, found.module, *found.names)
        if key not in self._resolved:
            self._resolved[key] = list(dict.fromkeys(self._resolve(path, folder, language, found)))
        return self._resolved[key]

    def _resolve(self, path: str, folder: str, language: str, found: Import) -> list[str]:
        module = found.module
        match language:
            case "python":
                names = [module + "." * (not module.endswith(".")) + name for name in found.names]
                return [file for name in (module, *names) for file in self._python(folder, name)]
            case "rust":
                return self._first(self._rust(path, module.split("::")))
            case "go":
                homes = (
                    home + module[len(name) :]
                    for name, home in self._go
                    if f"{module}/".startswith(f"{name}/")
                )
                files = self._by_folder.get(next(homes, ""), [])
                return sorted(
                    file for file in files if file.endswith(".go") and not file.endswith("_test.go")
                )
            case "java":
                return self._java(module.split("."))
            case "c":
                beside = self._first(iter([f"{folder}/{module}"]))
                return beside or _nearest(folder, self._ending_in(module))
        stem = module.removesuffix(extension_of(module)) if extension_of(module) in _SCRIPTS else module
        options = [module, *(stem + middle + end for middle in ("", "/index") for end in _SCRIPTS)]
        if module.startswith("."):
            return self._first(f"{folder}/{option}" for option in options)
        if module.startswith(("@/", "~/")):
            return _nearest(folder, [file for option in options for file in self._ending_in(option[2:])])
        return []

    def _python(self, folder: str, module: str) -> list[str]:
        bare = module.lstrip(".")
        stem, ends = bare.replace(".", "/"), (".py", "/__init__.py", ".pyi")
        if dots := len(module) - len(bare):
            return self._first(f"{folder}/{'../' * (dots - 1)}{stem}{end}" for end in ends)
        # Inside a package, `import json` is not the json.py next door.
        files = [
            file
            for end in ends
            for file in self._ending_in(stem + end)
            if f"{file[: -len(stem + end)]}__init__.py" not in self._paths
        ]
        return _nearest(folder, files)

    def _java(self, parts: list[str]) -> list[str]:
        for count in range(len(parts), 1, -1):
            if files := self._ending_in("/".join(parts[:count]) + ".java"):
                return files
        package = "/" + "/".join(parts[:-1])
        folders = (
            [folder for folder in self._by_folder if folder.endswith(package)] if parts[-1] == "*" else []
        )
        return sorted(
            file for folder in folders for file in self._by_folder[folder] if file.endswith(".java")
        )

    def _rust(self, path: str, parts: list[str]) -> Iterator[str]:
        folder, _, name = path.rpartition("/")
        base = folder if name in ("mod.rs", "lib.rs", "main.rs") else path.removesuffix(".rs")
        least = 0
        if parts[0] == "crate":
            base, parts = (path.rpartition("/src/")[0] + "/src" if "/src/" in path else folder), parts[1:]
        elif parts[0] in ("self", "super"):
            least = int(parts[0] == "self")
            base = posixpath.normpath(base + "/.." * parts.count("super"))
            parts = [part for part in parts if part not in ("self", "super")]
        elif crates := [
            f for n in {parts[0], parts[0].replace("_", "-")} for f in self._ending_in(f"{n}/src/lib.rs")
        ]:
            base, parts = posixpath.dirname(crates[0]), parts[1:]
        else:
            least = 1
        for count in range(len(parts), least - 1, -1):
            stem = "/".join([base, *parts[:count]])
            yield from (stem + end for end in (".rs", "/mod.rs", "/lib.rs", "/main.rs"))

    def _first(self, options: Iterator[str]) -> list[str]:
        return next(([path] for path in map(posixpath.normpath, options) if path in self._paths), [])

    def _ending_in(self, tail: str) -> list[str]:
        if tail not in self._endings:
            paths = self._by_name.get(tail.rpartition("/")[2], [])
            self._endings[tail] = [path for path in paths if path.endswith(f"/{tail}")]
        return self._endings[tail]


def _nearest(folder: str, files: list[str]) -> list[str]:
    if len(files) < 2:
        return files
    return [min(files, key=lambda file: (-len(posixpath.commonprefix([f"{folder}/", file])), len(file)))]
