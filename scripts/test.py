"""Run the tests, installing what they need the first time. Arguments go to pytest."""

import os
import sys

from environment import ROOT, exec_python, prepare

prepare("test")
os.chdir(ROOT)
# Use one more worker than there are cores, because many tests wait on a process or a screen.
workers = min((os.cpu_count() or 1) + 1, 6)
exec_python(["-m", "pytest", "-q", f"--numprocesses={workers}", "--dist=loadgroup", *sys.argv[1:]])
