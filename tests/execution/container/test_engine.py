"""Finding a container by name, and the errors when that fails."""

import pytest

from otto.core.errors import ConfigError
from otto.execution.container.engine import find_container
from tests.support.podman import group

pytestmark = group


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", r"no container named absent\. Give one that `podman ps` lists\.$"), ("--all", "not a cont")],
)
def test_a_wrong_name_is_explained(podman, name, message):
    with pytest.raises(ConfigError, match=message):
        find_container(name, podman.env)


def test_no_engine_is_explained(tmp_path):
    with pytest.raises(ConfigError, match="neither is on PATH"):
        find_container("web", {"PATH": str(tmp_path)})


def test_a_container_without_sh_is_refused(podman):
    with pytest.raises(ConfigError, match="Can't run `sh` in the container bare"):
        podman.start("bare", "--env=PATH=/app")


def test_an_engine_that_fails_is_passed_over_and_quoted(podman, tmp_path):
    podman.shared("busybox")
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'The daemon is down' >&2; exit 1")
    (tmp_path / "docker").chmod(0o755)
    environ = podman.env | {"PATH": f"{tmp_path}:{podman.env['PATH']}"}
    container = find_container("busybox", environ)
    assert (container.engine, container.workdir.as_posix()) == ("podman", "/app")
    with pytest.raises(ConfigError, match="docker could not be asked: The daemon is down"):
        find_container("absent", environ)
