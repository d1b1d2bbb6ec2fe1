"""Views in a real container, which shares no scratch folder with Otto."""

import pytest

from otto.execution.container.environment import ContainerEnvironment
from otto.verification.evidence.views import in_container
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest, ViewUnavailable
from otto.verification.evidence.views.choose import views_for
from tests.execution.processes import read_to_end
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.running_checks import tree_of, write_project

pytestmark = [pytest.mark.slow, group]


@pytest.fixture(params=["busybox", "debian"])
async def open_view(request, podman, tmp_path):
    executor = podman.executor(request.param)
    views = await views_for(
        ViewedWorkspace(
            root=tmp_path,
            extra_folders=(),
            execution=ContainerEnvironment(request.param, executor),
            tracker=None,
            storage=tmp_path,
            session_began_ns=0,
        )
    )
    tree = tree_of(tmp_path)
    yield lambda reach="sandboxed": views.open(ViewRequest(tree=tree, on_disk=tree, reach=reach))
    await views.close()
    await executor.close()


async def run_in(view, command, folder=""):
    return await read_to_end(await view.spawn(command, folder, {**view.variables, "AT": str(view.scratch)}))


async def test_the_scratch_folder_goes_in_comes_back_and_is_then_removed(open_view, tmp_path):
    (tmp_path / "inner").mkdir()
    async with open_view() as view:
        write_project(view.scratch, {"bin/tool": "#!/bin/sh\npwd"})
        assert await run_in(view, 'mkdir "$AT/out"; "$AT/bin/tool" > "$AT/out/x"; exit 3', "inner") == (
            b"",
            3,
        )
        assert ((view.scratch / "out/x").read_text(), await view.doubt()) == (f"{tmp_path}/inner\n", "")
    assert not view.scratch.exists()
    async with open_view() as later:
        assert await run_in(later, f"test -e {view.scratch}") == (b"", 1)


@pytest.mark.parametrize("limit", ["MAX_FETCHED_FILES", "MAX_FETCHED_BYTES"])
async def test_too_large_a_report_is_doubted(open_view, monkeypatch, limit):
    monkeypatch.setattr(in_container, limit, 1)
    async with open_view() as view:
        await run_in(view, 'echo text > "$AT/a"; echo text > "$AT/b"')
        assert "too large" in await view.doubt()


async def test_the_projects_compiled_python_is_not_used_but_that_of_packages_is(open_view, tmp_path):
    kept = ".venv/lib/python3.11/site-packages/a/__pycache__/a.pyc"
    write_project(tmp_path, {kept: "", "src/__pycache__/b.pyc": ""})
    async with open_view() as view:
        assert await run_in(view, "find . -type f") == (f"./{kept}\n".encode(), 0)


async def test_a_command_that_must_be_cut_off_from_the_network_has_no_view(open_view):
    with pytest.raises(ViewUnavailable, match="off the network"):
        async with open_view("isolated"):
            pass
