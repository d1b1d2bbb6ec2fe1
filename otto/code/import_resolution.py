"""Finding which of the workspace's files an import refers to, from paths alone and without a compiler."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from otto.code.file_types import extension_of, language_of
from otto.code.symbols import Import

# A file with one of these names is imported by the name of its folder.
_FOLDER_MODULE_STEMS = ("__init__", "index", "mod", "lib", "main")
_SCRIPT_EXTENSIONS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")
_PYTHON_SUFFIXES = (".py", "/__init__.py", ".pyi")
_RUST_SUFFIXES = (".rs", "/mod.rs", "/lib.rs", "/main.rs")
# What may be added to a module's name, in any language, to make its file's name.
_MODULE_SUFFIXES = (
    "", ".py", "/__init__.py", ".rs", "/mod.rs", ".java", ".h",
    *_SCRIPT_EXTENSIONS, "/index.ts", "/index.js",
)  # fmt: skip


class ImportResolver:
    """Resolves imports among a fixed set of absolute paths. `go_modules` gives each Go module's folder."""

    def __init__(self, paths: Collection[str], go_modules: Mapping[str, str]) -> None:
        self._paths = paths
        # The order is reversed, so that a nested module comes before the module that holds it.
        self._go_modules = sorted(go_modules.items(), reverse=True)
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_folder: defaultdict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = {}
        self._resolved: dict[tuple[str, ...], list[str]] = {}
        for path in paths:
            folder, _, name = path.rpartition("/")
            self._by_name[name].append(path)
            self._by_folder[folder].append(path)

    def files_of_module(self, module: str) -> list[str]:
        """The files that a name such as `pkg.mod`, `a::b` or `src/util` may mean, in any language."""
        stems = {module.removeprefix("./"), re.sub(r"\.|::", "/", module.removeprefix("crate::"))}
        tails = (stem + suffix for stem in stems for suffix in _MODULE_SUFFIXES)
        return sorted({path for tail in tails for path in self._ending_in(tail)})

    def import_words(self, path: str) -> set[str]:
        """Words for finding this file's importers.

        Any import of the file contains one of these words, except a relative import such as `.`.
        """
        folder, _, name = path.rpartition("/")
        stem = name.partition(".")[0]
        language = language_of(path)
        words = {stem}
        if stem in _FOLDER_MODULE_STEMS or language in ("go", "java"):
            words.add(posixpath.basename(folder))
        if language == "go":
            words.update(module for module, module_folder in self._go_modules if module_folder == folder)
        if language == "rust" and stem == "lib":
            crate = posixpath.basename(posixpath.dirname(folder))
            words.add(crate.replace("-", "_"))
        return words - {""}

    def resolve(self, importer: str, statement: Import) -> list[str]:
        """The files that an import in the file `importer` refers to. It is empty for a library's module."""
        folder = importer.rpartition("/")[0]
        language = language_of(importer)
        # Only in Rust does the result depend on the importing file's own name.
        key = (importer if language == "rust" else folder, language, statement.module, *statement.names)
        if key not in self._resolved:
            self._resolved[key] = list(dict.fromkeys(self._resolve_in(language, importer, statement)))
        return self._resolved[key]

    def _resolve_in(self, language: str, importer: str, statement: Import) -> list[str]:
        folder = importer.rpartition("/")[0]
        module = statement.module
        match language:
            case "python":
                # In `from package import name`, the name may be a module too.
                package = module if module.endswith(".") else f"{module}."
                modules = [module, *(package + name for name in statement.names)]
                return [file for name in modules for file in self._resolve_python(folder, name)]
            case "rust":
                return self._first_existing(self._rust_candidates(importer, module.split("::")))
            case "go":
                return self._resolve_go(module)
            case "java":
                return self._resolve_java(module.split("."))
            case "c":
                beside = self._first_existing([f"{folder}/{module}"])
                return beside or _nearest(folder, self._ending_in(module))
            case _:
                return self._resolve_script(folder, module)

    def _resolve_python(self, folder: str, module: str) -> list[str]:
        without_dots = module.lstrip(".")
        stem = without_dots.replace(".", "/")
        if dot_count := len(module) - len(without_dots):
            base = folder + "/.." * (dot_count - 1)
            return self._first_existing(f"{base}/{stem}{suffix}" for suffix in _PYTHON_SUFFIXES)
        # An absolute import starts outside any package, so `import json` is not a package's own json.py.
        files = [
            file
            for suffix in _PYTHON_SUFFIXES
            for file in self._ending_in(stem + suffix)
            if f"{file.removesuffix(stem + suffix)}__init__.py" not in self._paths
        ]
        return _nearest(folder, files)

    def _resolve_script(self, folder: str, module: str) -> list[str]:
        """Resolve a JavaScript or TypeScript import, where `./a.js` may mean the file `a.ts`."""
        extension = extension_of(module)
        stem = module.removesuffix(extension) if extension in _SCRIPT_EXTENSIONS else module
        names = [
            module,
            *(base + suffix for base in (stem, f"{stem}/index") for suffix in _SCRIPT_EXTENSIONS),
        ]
        if module.startswith("."):
            return self._first_existing(f"{folder}/{name}" for name in names)
        # These prefixes are the usual aliases for a project's source folder.
        if module.startswith(("@/", "~/")):
            return _nearest(folder, [file for name in names for file in self._ending_in(name[2:])])
        return []

    def _resolve_go(self, package: str) -> list[str]:
        for module, module_folder in self._go_modules:
            if f"{package}/".startswith(f"{module}/"):
                files = self._by_folder.get(module_folder + package.removeprefix(module), [])
                return sorted(
                    file for file in files if file.endswith(".go") and not file.endswith("_test.go")
                )
        return []

    def _resolve_java(self, parts: list[str]) -> list[str]:
        # The last parts may name a member or an inner class.
        for length in range(len(parts), 1, -1):
            if files := self._ending_in("/".join(parts[:length]) + ".java"):
                return files
        if parts[-1] != "*":
            return []
        package = "/" + "/".join(parts[:-1])
        folders = [folder for folder in self._by_folder if folder.endswith(package)]
        return sorted(
            file for folder in folders for file in self._by_folder[folder] if file.endswith(".java")
        )

    def _rust_candidates(self, importer: str, parts: list[str]) -> Iterator[str]:
        """The files that a `use` path may mean, longest first, as its last parts may name items."""
        folder, _, name = importer.rpartition("/")
        base = folder if name in ("mod.rs", "lib.rs", "main.rs") else importer.removesuffix(".rs")
        # When `base` is the importer's own module, at least one part must name a file below it.
        min_length = 0
        if parts[0] == "crate":
            base = importer.rpartition("/src/")[0] + "/src" if "/src/" in importer else folder
            parts = parts[1:]
        elif parts[0] in ("self", "super"):
            min_length = 1 if parts[0] == "self" else 0
            base = posixpath.normpath(base + "/.." * parts.count("super"))
            parts = [part for part in parts if part not in ("self", "super")]
        elif crate_roots := self._rust_crate_roots(parts[0]):
            base = posixpath.dirname(crate_roots[0])
            parts = parts[1:]
        else:
            min_length = 1
        for length in range(len(parts), min_length - 1, -1):
            stem = "/".join([base, *parts[:length]])
            yield from (stem + suffix for suffix in _RUST_SUFFIXES)

    def _rust_crate_roots(self, crate: str) -> list[str]:
        folders = (crate, crate.replace("_", "-"))
        return [file for folder in folders for file in self._ending_in(f"{folder}/src/lib.rs")]

    def _first_existing(self, candidates: Iterable[str]) -> list[str]:
        """A list with the first candidate that is one of the paths, or an empty list."""
        for path in map(posixpath.normpath, candidates):
            if path in self._paths:
                return [path]
        return []

    def _ending_in(self, tail: str) -> list[str]:
        """The paths whose last parts are `tail`."""
        if tail not in self._by_tail:
            paths = self._by_name.get(tail.rpartition("/")[2], [])
            self._by_tail[tail] = [path for path in paths if path.endswith(f"/{tail}")]
        return self._by_tail[tail]


def _nearest(folder: str, files: list[str]) -> list[str]:
    """A list with the file whose path shares the most with `folder`, or an empty list."""
    if len(files) < 2:
        return files
    return [min(files, key=lambda file: (-len(posixpath.commonprefix([f"{folder}/", file])), len(file)))]
