"""The tools that a model can call, one to a file."""

from otto.core.executor import Executor
from otto.core.tools import Tool
from otto.execution.environment import ExecutionEnvironment
from otto.files.workspace import Workspace
from otto.tools.ask_user import AskUser
from otto.tools.background_jobs import JobCommands
from otto.tools.delegate import Delegate
from otto.tools.edit_file import EditFile
from otto.tools.execute_bash import ExecuteBash
from otto.tools.list_files import ListFiles
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.read_file import ReadFile
from otto.tools.search_files import SearchFiles
from otto.tools.switch_mode import SwitchMode
from otto.tools.write_file import WriteFile

OPTIONAL_TOOLS = (
    "execute_python",
    "code_map",
    "rag",
    "view_image",
    "web_search",
    "browse",
    "browse_act",
    "look",
    "look_act",
    "exercise",
    "complete_code",
    "predict_edit",
)


def file_tools(workspace: Workspace, executor: Executor) -> list[Tool]:
    return [tool(workspace, executor) for tool in (ReadFile, WriteFile, EditFile, ListFiles, SearchFiles)]


def turn_control_tools() -> list[Tool]:
    return [AskUser(), SwitchMode(), Delegate()]


def shell_tool(environment: ExecutionEnvironment, timeout: float, jobs: JobCommands | None = None) -> Tool:
    return ExecuteBash(environment, timeout, jobs)


def optional_tools(dependencies: ToolDependencies) -> list[Tool]:
    return [
        sense(dependencies)
        for sense in optional_tools_by_name().values()
        if (dependencies.has_files or not sense.needs_files)
        and not sense.missing_requirement(dependencies.has_program)
    ]


def optional_tools_by_name() -> dict[str, type[OptionalTool]]:
    from otto.tools.browse import Browse
    from otto.tools.browse_act import BrowseAct
    from otto.tools.code_map import CodeMap
    from otto.tools.complete_code import CompleteCode
    from otto.tools.execute_python import ExecutePython
    from otto.tools.exercise.tool import Exercise
    from otto.tools.look import Look
    from otto.tools.look_act import LookAct
    from otto.tools.predict_edit import PredictEdit
    from otto.tools.rag import Rag
    from otto.tools.view_image import ViewImage
    from otto.tools.web_search import WebSearch

    return {
        "execute_python": ExecutePython,
        "code_map": CodeMap,
        "rag": Rag,
        "view_image": ViewImage,
        "web_search": WebSearch,
        "browse": Browse,
        "browse_act": BrowseAct,
        "look": Look,
        "look_act": LookAct,
        "exercise": Exercise,
        "complete_code": CompleteCode,
        "predict_edit": PredictEdit,
    }
