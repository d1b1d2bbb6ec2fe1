"""Run by an arm's own Python, to say where its code is. It imports none of that code.

Its arguments are `script NAME` or `module NAME`.
"""

import json
import sys
from importlib import metadata, util


def main() -> None:
    kind, name = sys.argv[1:]
    installed = list(metadata.distributions())
    if kind == "script":
        points = (point for each in installed for point in each.entry_points)
        name = next((p.value for p in points if (p.group, p.name) == ("console_scripts", name)), "")
    top = name.partition(":")[0].partition(".")[0].strip()
    spec = util.find_spec(top) if top else None
    places = list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []
    versions = sorted({f"{each.metadata['Name']} {each.version}" for each in installed})
    print(json.dumps({"package": top, "places": places, "versions": versions, "python": sys.executable}))


if __name__ == "__main__":
    main()
