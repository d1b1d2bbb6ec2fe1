"""A script that prints, as JSON, where the package behind a console script or a module is installed.

It runs in the Python of an agent that `otto eval-compare` is comparing, so it imports only the standard
library, and none of that agent's code. Its arguments are `script NAME` or `module NAME`.
"""

import json
import sys
from importlib import metadata, util


def entry_point_of(script: str) -> str:
    """The `module:function` that a console script calls, or "" if there is no such script."""
    for distribution in metadata.distributions():
        for entry_point in distribution.entry_points:
            if entry_point.group == "console_scripts" and entry_point.name == script:
                return entry_point.value
    return ""


def paths_of(package: str) -> "list[str]":
    """The folders of a package, or the file of a single module."""
    spec = util.find_spec(package) if package else None
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return list(spec.submodule_search_locations)
    return [spec.origin] if spec.origin else []


def main() -> None:
    kind, name = sys.argv[1:]
    module = entry_point_of(name).partition(":")[0] if kind == "script" else name
    package = module.partition(".")[0].strip()
    versions = {f"{found.metadata['Name']} {found.version}" for found in metadata.distributions()}
    result = {
        "package": package,
        "places": paths_of(package),
        "versions": sorted(versions),
        "python": sys.executable,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
