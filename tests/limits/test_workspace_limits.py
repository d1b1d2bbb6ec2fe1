"""What happens past the limits of undo, the sandbox, desktops and devices."""

import sys

import pytest

from otto.automation.desktop import virtual_desktop
from otto.automation.devices.factory import new_device_driver
from otto.automation.launcher import RunningApp
from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.execution.sandbox import port_forwarding
from otto.files import denied, hard_links, run_later
from otto.files.workspace import Workspace
from otto.snapshots import limits
from tests.automation.devices.conftest import fake_programs as fake_programs
from tests.automation.devices.test_android import APP, node, screen
from tests.automation.devices.test_android import phone as phone
from tests.execution.processes import posix_only
from tests.execution.sandbox.sandbox_rig import SandboxRig
from tests.execution.sandbox.test_network import serve
from tests.snapshots.conftest import project as project
from tests.support.waiting import until


@posix_only
async def test_a_workspace_too_slow_to_list_is_not_recorded(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LISTING_SECONDS", -1)
    project.sh("mkdir d; touch a d/b")
    watch = await project.call("echo 1 > a")
    assert watch.files == [] and "listing it takes over" in watch.gaps[0]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
async def test_a_port_past_the_limit_opens_only_when_another_closes(tmp_path, monkeypatch):
    sightings, listeners = [], port_forwarding._listening_ports

    def watched(pid):
        sightings.extend(found := listeners(pid))
        return found

    monkeypatch.setattr(port_forwarding, "_MAX_PUBLISHED_PORTS", 1)
    monkeypatch.setattr(port_forwarding, "_listening_ports", watched)
    box = SandboxRig("bubblewrap", tmp_path)
    try:
        process, first = await serve(box)
        await box.opened.get()
        _, second = await serve(box)
        # A port is opened at its second sighting.
        await until(lambda: sightings.count(second) > 2)
        assert list(box.sandbox.published_ports()) == [first]
        process.stop()
        await until(lambda: list(box.sandbox.published_ports()) == [second])
    finally:
        await box.sandbox.close()


async def test_one_program_too_many_is_not_launched(fake_programs):
    desktop = virtual_desktop.VirtualDesktop(fake_programs.launcher)
    desktop.apps += [RunningApp(await fake_programs.launcher.spawn(["sleep", "600"])) for _ in range(8)]
    with pytest.raises(ToolError, match="8 programs are running"):
        await desktop.launch("true")


async def test_controls_past_the_limit_are_left_out(phone):
    phone.put("screen", screen(*(node("Button", 0, text=f"b{number}") for number in range(401))))
    app = new_device_driver("android", phone.launcher)
    await app.start(APP)
    rows = (await app.observe()).text.splitlines()
    await app.close()
    assert (len(rows), rows[-1]) == (400, "Button: b399")


@posix_only
async def test_only_the_largest_files_that_do_not_fit_are_kept_by_hard_link(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEMPORARY_LINKS", 1)
    monkeypatch.setattr(limits, "SNAPSHOT_RESERVE_BYTES", 2**62)
    project.sh("echo 1234 > large; echo 1 > small")
    watch = await project.call("rm large small")
    assert project.preview(watch.files) == {"large": ("create", None), "small": ("create", "unkept")}
    assert "small" in watch.gaps[0]


@posix_only
async def test_a_link_counts_against_the_cap_only_after_a_day(project, monkeypatch):
    project.sh("truncate -s 1G huge")
    project.blob_store.cap_bytes = limits.MB
    files = (await project.call("rm huge")).files
    project.blob_store.prune()
    assert project.preview(files) == {"huge": ("create", None)}
    monkeypatch.setattr(limits, "SHARED_HOURS", 0)
    project.blob_store.prune()
    assert project.preview(files) == {"huge": ("create", "pruned")}
    assert not list(project.blob_store.files.folder.iterdir())


@posix_only
def test_the_search_for_hard_links_stops_at_its_time_limit(tmp_path, monkeypatch):
    (tmp_path / "a").touch()
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    assert len(hard_links.find_links((tmp_path / "a").stat(), [tmp_path])) == 2
    monkeypatch.setattr(hard_links, "MAX_WALK_SECONDS", -1)
    assert hard_links.find_links((tmp_path / "a").stat(), [tmp_path]) == set()


@posix_only
def test_a_link_to_a_file_that_runs_later_is_sought_in_only_so_many_folders(tmp_path, monkeypatch):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/.envrc").symlink_to("../script")
    environ = {"HOME": str(tmp_path / "home")}
    assert run_later.RunLaterClassifier([tmp_path], environ).kind_of(tmp_path / "script")
    monkeypatch.setattr(run_later, "MAX_FOLDERS", 1)
    assert not run_later.RunLaterClassifier([tmp_path], environ).kind_of(tmp_path / "script")


@posix_only
def test_a_symlink_that_a_wildcard_denies_is_sought_among_only_so_many_entries(tmp_path, monkeypatch):
    (tmp_path / "target").touch()
    (tmp_path / "key.pem").symlink_to("target")
    workspace = Workspace(tmp_path, rules=lambda: PermissionRules(deny=("read_file(*.pem)",)))
    assert workspace.denied_files().denying_rule(workspace.root / "target")
    monkeypatch.setattr(denied, "MAX_ENTRIES", 0)
    assert not workspace.denied_files().denying_rule(workspace.root / "target")
