"""Fixtures that run SWE-bench on real Podman, with the real `swebench` package."""

import json
import os
from pathlib import Path

import pytest

from tests.evals.swe import sample_instance
from tests.support import needs
from tests.support.podman import podman as podman


@pytest.fixture(scope="session")
def grader_python():
    python = os.environ.get("OTTO_TEST_SWEBENCH")
    if not python or not Path(python).exists():
        needs.missing("OTTO_TEST_SWEBENCH does not name a Python that has swebench")
    return Path(python)


@pytest.fixture(scope="session")
def built_instance(podman, tmp_path_factory):
    return sample_instance.build(podman, tmp_path_factory.mktemp("swe") / "root")


@pytest.fixture
def engine_env(podman, tmp_path):
    """Podman's variables, with lower limits, as a machine that is itself a container may refuse the usual."""
    limits = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
    (conf := tmp_path / "containers.conf").write_text(
        Path(podman.env["CONTAINERS_CONF"]).read_text() + limits
    )
    yield podman.env | {"CONTAINERS_CONF": str(conf)}
    assert "otto-swe" not in podman("ps", "--all")


@pytest.fixture
def swe_arguments(world, engine_env, grader_python):
    """A function that saves some instances, and returns the arguments for Otto to run them."""
    world.connect().env |= engine_env

    def arguments(*instances):
        (world.workspace / "set.jsonl").write_text("\n".join(map(json.dumps, instances)))
        return "eval-swe", "set.jsonl", "--offline", f"--grader-python={grader_python}", "--json"

    return arguments
