"""A small Tk program to drive, and the check that this machine can run it."""

import subprocess
import sys
from functools import cache

import pytest

from otto.automation.required_programs import DESKTOP_PROGRAMS
from tests.support import needs
from tests.support.waiting import TIMEOUT_SECONDS

PYTHON = "/usr/bin/python3"
COMMAND = f"{PYTHON} app.py"

GREETER = """
import json, os, pathlib, tkinter as tk

pathlib.Path("environ.json").write_text(json.dumps(dict(os.environ)))
root = tk.Tk()
root.title("Greeter")
root.geometry("+200+100")
tk.Label(root, text="Name:").grid(row=0, column=0)
name = tk.Entry(root)
name.grid(row=0, column=1)
said = tk.Label(root, text="Nobody yet")
said.grid(row=1, columnspan=2)

def greet(event=None):
    pathlib.Path("draft").write_text(name.get(), "utf-8")
    os.replace("draft", "name.txt")
    said.config(text=f"Hello, {name.get()}")

tk.Button(root, text="Greet", command=greet).grid(row=2, column=0)
tk.Button(root, text="Give up", bg="navy", fg="white", command=lambda: os._exit(3)).grid(row=2, column=1)
tk.Frame(root, bg="#ff0000", width=60, height=40).grid(row=3)
root.bind("<Return>", greet)
root.mainloop()
"""
BROKEN = GREETER.replace("{name.get()}", "{nmae.get()}")


@cache
def _has_tk():
    return (
        subprocess.run([needs.program(PYTHON), "-c", "import tkinter"], capture_output=True).returncode == 0
    )


def need_desktop(patch):
    """Skip or fail without a desktop's programs, and lengthen the time limits for a slow machine."""
    for limit in (
        "otto.automation.actions.LABEL_SECONDS",
        "otto.automation.actions.START_SECONDS",
        "otto.automation.desktop.virtual_desktop.START_SECONDS",
    ):
        patch.setattr(limit, TIMEOUT_SECONDS)
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    for name in (*DESKTOP_PROGRAMS, "tesseract"):
        needs.program(name)
    if not _has_tk():
        needs.missing(f"{PYTHON} has no tkinter")
