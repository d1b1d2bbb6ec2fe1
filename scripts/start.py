"""Open Otto from this checkout, installing what it needs the first time. Arguments go to `otto`."""

import sys

from environment import exec_python, prepare

prepare("recall")
# -P keeps the workspace's own files off the import path.
exec_python(["-P", "-m", "otto", *sys.argv[1:]])
