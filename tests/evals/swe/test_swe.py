"""`otto eval-swe` from end to end, on real Podman, graded by the real `swebench`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.evals.swe import sample_instance
from tests.support.podman import group
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.vendor import Say, Silence
from tests.support.waiting import until

pytestmark = [group, pytest.mark.timeout(900)]


def run_otto(world, *arguments, code=0):
    done = subprocess.run(
        world.command(*arguments), env=world.env, cwd=world.workspace, capture_output=True, text=True
    )
    assert done.returncode == code, done.stderr + done.stdout
    return json.loads(done.stdout)


def predictions(report):
    return [json.loads(line) for line in Path(report["predictions"][0]).read_text().splitlines()]


@pytest.mark.slow
def test_a_correct_agent_resolves_an_instance_without_seeing_the_answer(world, swe_arguments, built_instance):
    instance, fix = built_instance
    Proof(world, criteria("Signs are kept"), verdict(mark("yes", 1)))
    world.env["http_proxy"], world.env["no_proxy"] = f"{world.vendor.url}/proxy-password", "127.0.0.1"
    look = (
        "git log --all --reflog -p; git cat-file --batch-all-objects --batch | strings; git describe; env;"
        "grep -rhI '' /testbed /opt /root /tmp /var; echo networks: $(ls /sys/class/net) .; which run-checks"
    )
    # The fix is in a new file, so a patch without it would fail.
    world.vendor.script(
        bash(look),
        write("tally/signed.sh", sample_instance.BUGGY.replace("#-", "")),
        bash("echo '. tally/signed.sh' > tally/total.sh"),
    )
    world.vendor.respond = lambda request: Say("Fixed.")
    report = run_otto(world, *swe_arguments(instance))
    (row,) = report["trials"]
    assert (report["passed"], report["total"]) == (1, 1), row["why"]
    assert row["details"]["fail_to_pass"] == row["details"]["pass_to_pass"] == {"passed": 1, "failed": []}
    assert row["details"]["removed"] == ["/opt/miniconda3/lib/tally/total.sh", "/root/tests.diff"]
    assert predictions(report) == [
        {"instance_id": "otto__tally-1", "model_name_or_path": "otto", "model_patch": row["details"]["patch"]}
    ]
    sent = "\n".join(json.dumps(request.json, ensure_ascii=False) for request in world.vendor.requests)
    for shown in (
        sample_instance.ISSUE,
        "First release",
        "networks: lo .",
        "/envs/testbed/bin/run-checks",
        "give_verdict",
    ):
        assert shown in sent
    hidden = (
        sample_instance.BUG_TEST,
        sample_instance.OLD_TEST,
        sample_instance.HINT,
        sample_instance.FIX_LINE,
        fix[:7],
        "Keep the sign",
        "tally-1",
    )
    for secret in (*hidden, "proxy-password"):
        assert secret not in sent
    offered = {name for request in world.vendor.requests for name in request.tool_names}
    assert "execute_bash" in offered and not offered & {"web_search", "browse", "browse_act", "exercise"}


async def test_web_search_is_offered_unless_it_is_excluded(world):
    world.connect("anthropic").vendor.respond = lambda request: Say("Hello.")
    await world.turn()
    await world.turn(without=("web_search",))
    assert ["web_search" in request.tool_names for request in world.vendor.requests] == [True, False]


@pytest.mark.slow
@pytest.mark.no_verify
def test_a_claim_scores_nothing_and_an_emulated_image_gets_its_own_score_and_more_time(
    world, swe_arguments, built_instance
):
    foreign = built_instance[0] | {"instance_id": "otto__tally-2", "image": sample_instance.FOREIGN_IMAGE}
    world.env["OTTO_COMMAND_TIMEOUT"] = "111"
    world.vendor.respond = lambda request: Say("It is fixed, and all tests pass.")
    report = run_otto(world, *swe_arguments(built_instance[0], foreign), "--emulated-scale=3")
    assert {name: (part["passed"], part["total"]) for name, part in report["strata"].items()} == {
        "native": (0, 1),
        "emulated": (0, 1),
    }
    assert [line["model_patch"] for line in predictions(report)] == ["", ""]
    for row, request in zip(report["trials"], world.vendor.requests, strict=True):
        assert (row["outcome"], row["tags"]) == ("failed", ["no_actions", "zero_write"])
        assert ("333" if row["stratum"] == "emulated" else "111") in json.dumps(request.json["tools"])


@pytest.mark.slow
def test_a_missing_or_wrong_image_is_a_harness_failure(world, swe_arguments, built_instance, podman):
    podman("tag", sample_instance.FOREIGN_IMAGE, "localhost/misnamed")
    changes = {
        "is not here": {"image": "localhost/absent"},
        "wrongly counted": {"image": "localhost/misnamed"},
        "not at the base commit": {"base_commit": built_instance[1]},
    }
    instances = [
        built_instance[0] | change | {"instance_id": f"i{n}"} for n, change in enumerate(changes.values())
    ]
    report = run_otto(world, *swe_arguments(*instances))
    for row, why in zip(report["trials"], changes, strict=True):
        assert row["outcome"] == "harness_failure" and why in row["why"]
    assert len(predictions(report)) == report["total"] == 3 and not world.vendor.requests


@pytest.mark.slow
def test_a_wrong_patch_fails_and_an_ungraded_patch_is_kept(world, swe_arguments, built_instance):
    unreadable = built_instance[0] | {"instance_id": "otto__tally-2", "log_parser": "parse_nothing"}
    wrong = bash("echo 'total() { echo 0; }' >> tally/total.sh")
    world.vendor.respond = lambda request: Say("Fixed.") if request.results else wrong
    report = run_otto(world, *swe_arguments(built_instance[0], unreadable))
    failed, broken = report["trials"]
    assert failed["why"] == f"Still failing: {sample_instance.BUG_TEST}. Broken: {sample_instance.OLD_TEST}."
    assert (failed["outcome"], broken["outcome"], report["passed"]) == ("failed", "grader_failure", 0)
    assert "parse_nothing" in broken["why"] and "echo 0" in predictions(report)[1]["model_patch"]


@pytest.mark.slow
def test_the_control_passes_a_sound_instance_and_fails_one_whose_bug_does_not_show(
    world, swe_arguments, built_instance
):
    swapped = {
        "instance_id": "swapped",
        "FAIL_TO_PASS": [sample_instance.OLD_TEST],
        "PASS_TO_PASS": [sample_instance.BUG_TEST],
    }
    (world.home / "routes.json").unlink()
    sound, unsound = run_otto(
        world, *swe_arguments(built_instance[0], built_instance[0] | swapped), "--control", code=1
    )["trials"]
    assert (sound["outcome"], unsound["outcome"]) == ("passed", "failed"), sound["why"]
    assert (
        unsound["why"] == f"Pass without the fix: {sample_instance.OLD_TEST}. "
        f"Fail without the fix: {sample_instance.BUG_TEST}."
    )


@pytest.mark.slow
def test_the_grader_reads_stdout_and_stderr_in_the_order_that_they_were_written(
    world, swe_arguments, built_instance
):
    script = "set +x\nfor n in $(seq 200); do echo out $n; echo err $n >&2; done"
    alternating = built_instance[0] | {"eval_script": script}
    (row,) = run_otto(world, *swe_arguments(alternating), "--control", code=1)["trials"]
    assert row["details"]["output"] == "+ set +x\n" + "".join(f"out {n}\nerr {n}\n" for n in range(1, 201))


@pytest.mark.slow
def test_tests_that_never_end_fail(world, swe_arguments, built_instance):
    endless = built_instance[0] | {"eval_script": "sleep 3600"}
    (row,) = run_otto(world, *swe_arguments(endless), "--control", "--test-seconds=1", code=1)["trials"]
    assert row["outcome"] == "failed" and "ran out of time" in row["why"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
@pytest.mark.parametrize("phase", ["working", "grading"])
async def test_no_container_outlives_otto(world, swe_arguments, built_instance, podman, phase, ending):
    def podman_lists(text):
        """Whether `podman ps` shows `text`. It is None if that fails, as it can while a container changes."""
        done = subprocess.run(["podman", "ps", "--all"], env=podman.env, capture_output=True, text=True)
        return None if done.returncode else text in done.stdout

    world.vendor.respond = lambda request: Silence()
    arguments = swe_arguments(built_instance[0] | {"eval_script": "sleep 3600"})
    flags = ["--control"] if phase == "grading" else []
    with world.start(*arguments, *flags) as otto:
        try:
            await until(lambda: world.vendor.requests or podman_lists("tail -f"), timeout=600)
            await until(lambda: podman_lists("otto-swe"))
        finally:
            getattr(otto, ending)()
        otto.wait()
    await until(lambda: podman_lists("otto-swe") is False, timeout=200)
