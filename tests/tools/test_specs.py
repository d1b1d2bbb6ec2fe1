"""The basic tools' specs, and what building the tools imports."""

import json
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

from otto.core.tools import Effect
from otto.execution.environment import ExecutionEnvironment
from otto.tools.registry import shell_tool


def test_the_specs_are_valid_and_small(tool_rig):
    specs = [tool.spec for tool in tool_rig.tools.values()]
    for spec in specs:
        Draft202012Validator.check_schema(spec.parameters)
    assert {spec.name: spec.parameters["required"] for spec in specs} == {
        "read_file": ["path"],
        "write_file": ["path", "content"],
        "edit_file": ["path", "old", "new"],
        "list_files": [],
        "search_files": ["pattern"],
        "execute_bash": ["command"],
    }
    text = json.dumps([asdict(spec) for spec in specs])
    assert len(text) < 3000
    assert tool_rig.root.parent.name not in text


def test_only_the_changing_file_tools_have_an_effect(tool_rig):
    arguments = {"path": "f", "command": "ls"}
    changing = {name for name, tool in tool_rig.tools.items() if tool.effect(arguments) != Effect.READ}
    assert changing == {"write_file", "edit_file"}


def test_building_the_tools_loads_nothing_heavy():
    script = """
import pathlib, sys
from otto.tools.registry import file_tools, shell_tool
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.files.workspace import Workspace
here, executor = pathlib.Path.cwd(), HostExecutor({})
file_tools(Workspace(here), executor), shell_tool(ExecutionEnvironment(here, executor), 1)
print(sorted({"tree_sitter", "pathspec", "difflib", "pydantic", "tomllib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_deciding_which_optional_tools_to_offer_loads_no_driver():
    script = """
import sys
from otto.tools.registry import optional_tools_by_name
for tool in optional_tools_by_name().values():
    tool.missing_requirement(lambda program: True)
drivers = {"otto.automation.driver", "otto.automation.web.chromium", "otto.automation.desktop", "playwright"}
print(sorted(drivers & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(("shell", "effect"), [("Git Bash", Effect.READ), ("PowerShell", Effect.WORKSPACE)])
def test_the_model_is_told_which_shell(tmp_path, shell, effect):
    tool = shell_tool(ExecutionEnvironment(tmp_path, SimpleNamespace(shell=shell)), 120)
    assert shell in tool.spec.description
    assert tool.effect({"command": "ls"}) == effect
    assert tool.effect({"command": "git push"}) == Effect.IRREVERSIBLE
