"""Lists Otto's built-in tools and builds them for a turn."""

from otto.core.executor import Executor
from otto.core.tools import AgentTool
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


def file_tools(workspace: Workspace, executor: Executor) -> list[AgentTool]:
    tool_classes = (ReadFile, WriteFile, EditFile, ListFiles, SearchFiles)
    return [tool_class(workspace, executor) for tool_class in tool_classes]


def turn_control_tools() -> list[AgentTool]:
    return [AskUser(), SwitchMode(), Delegate()]


def shell_tool(
    environment: ExecutionEnvironment, timeout: float, jobs: JobCommands | None = None
) -> AgentTool:
    return ExecuteBash(environment, timeout, jobs)


def optional_tools(dependencies: ToolDependencies) -> list[AgentTool]:
    """The optional tools that can work in this session."""
    return [
        tool_class(dependencies)
        for tool_class in optional_tools_by_name().values()
        if (dependencies.has_files or not tool_class.needs_files)
        and not tool_class.missing_requirement(dependencies.has_program)
    ]


def optional_tools_by_name() -> dict[str, type[OptionalTool]]:
    """Every optional tool's class, in the order in which the model is offered them."""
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
