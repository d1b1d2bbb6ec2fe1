"""The variables with which a check finds Node, Go or Cargo."""

import os
from pathlib import Path

from tests.support import needs


def with_program(name):
    """PATH with the system's `name`."""
    needs.program(name)
    return {"PATH": os.environ["PATH"]}


def with_toolchains():
    """PATH with Go and a new version of Node first."""
    folder = Path(needs.variable("OTTO_TEST_TOOLCHAINS")) / "bin"
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "GOTOOLCHAIN": "local", "GOPROXY": "off"}


def link_node_modules(root, package):
    """Give the project in `root` the installed packages, which must include `package`."""
    installed = Path(needs.variable("OTTO_TEST_NODE_MODULES"))
    if not (installed / package).exists():
        needs.missing(f"OTTO_TEST_NODE_MODULES does not hold {package}")
    # The folder itself is no link, because Vitest writes its cache there.
    (root / "node_modules").mkdir(parents=True)
    for name in (package, ".bin"):
        (root / "node_modules" / name).symlink_to(installed / name)
