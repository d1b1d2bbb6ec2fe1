"""The container in which the agent works on a SWE-bench instance, and the patch that is taken from it."""

import subprocess

import pytest

from otto.core.errors import OttoError
from otto.evals.swe import testbed as testbed_module
from otto.evals.swe.engine import ContainerEngine, with_registry
from otto.evals.swe.testbed import open_testbed
from tests.evals.swe import sample_instance
from tests.support.podman import group

pytestmark = [group, pytest.mark.timeout(600)]


@pytest.fixture
def engine(engine_env, monkeypatch):
    for name, value in engine_env.items():
        monkeypatch.setenv(name, value)
    return ContainerEngine.find("podman")


@pytest.mark.slow
async def test_the_patch_is_exactly_the_agents_work_whatever_it_did_to_git(
    engine, built_instance, tmp_path, monkeypatch
):
    work = (
        r"printf 'a\r\n' > 'new é'; printf '\0\1' > blob; printf 'caf\351\n' > latin; rm README;"
        "ln -s blob link;"
        "mkdir __pycache__; touch __pycache__/a.pyc run.log; git init -q nested; rm -rf .git;"
        "git config --global diff.noprefix true; test -f /opt/older/tally/total.sh"
    )
    async with open_testbed(engine, sample_instance.IMAGE, built_instance[0]) as testbed:
        assert await testbed.patch() == ""
        await engine.call("exec", testbed.container, "bash", "-ec", work)
        patch = await testbed.patch()
        monkeypatch.setattr(testbed_module, "MAX_PATCH_BYTES", 100)
        with pytest.raises(testbed_module.PatchTooLarge, match="over the limit"):
            await testbed.patch()
    (copy := tmp_path / "copy").mkdir()
    (copy / "README").write_text("Adds numbers. Installed.\n")
    subprocess.run(["git", "apply", "-"], input=patch.encode(), cwd=copy, check=True)
    assert (copy / "link").is_symlink()
    assert {file.name: file.read_bytes() for file in copy.iterdir()} == {
        "new é": b"a\r\n",
        "blob": b"\0\1",
        "link": b"\0\1",
        "latin": b"caf\xe9\n",
    }


@pytest.mark.slow
async def test_an_image_that_already_has_the_fix_is_refused(engine, built_instance):
    applied = "--- a/README\n+++ b/README\n@@ -1 +1 @@\n-Adds numbers.\n+Adds numbers. Installed.\n"
    with pytest.raises(OttoError, match="already has the fix"):
        async with open_testbed(engine, sample_instance.IMAGE, built_instance[0] | {"patch": applied}):
            pass


def test_a_name_with_no_registry_means_docker_hub():
    assert (
        with_registry("swebench/sweb.eval.x86_64.a:latest") == "docker.io/swebench/sweb.eval.x86_64.a:latest"
    )
    assert all(with_registry(name) == name for name in ("localhost/a", "example.org/a/b", "host:5000/a"))
