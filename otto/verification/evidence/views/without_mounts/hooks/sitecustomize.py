"""The module that Python imports as it starts. It uses only syntax that Python 2 accepts too."""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
if sys.version_info >= (3, 8):
    __import__("otto_file_probe").start()
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

# This module took the place of any other with its name, so that one is imported now.
_this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this_module
