"""The runner that all benchmarks share: outcomes, scores, continuing a run, and reports."""

import asyncio
import json
from contextlib import asynccontextmanager
from html import escape
from itertools import combinations
from pathlib import Path

import pytest

from otto.core.errors import ConfigError
from otto.evals.plan import check_comparable, split_of
from otto.evals.report_text import report_lines
from otto.evals.scores import pass_all_k, pass_at_k
from otto.evals.task import TrialEnvironment
from otto.execution.sandbox.backends import find_backend
from tests.support import needs
from tests.support.evaluating import MakeFilesBenchmark, evaluate, makes_the_file
from tests.support.proof import Proof, bash, believing_judge, criteria, criterion, mark, verdict, write
from tests.support.vendor import Call, Fail, Say, Silence
from tests.support.waiting import until
from tests.support.world import KEY


def file_contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_correct_agent_gets_full_marks_and_the_home_is_untouched(world):
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
    (world.home / "AGENTS.md").write_text("My own rule.")
    (skill := world.home.parent / ".claude/skills/mine").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: My own skill.\n---\n")
    world.vendor.respond, before = makes_the_file, file_contents(world.home)
    report = await evaluate(
        world, MakeFilesBenchmark(), trials=3, jobs=3, model="anthropic:claude-sonnet-5-5"
    )
    assert (report["passed"], report["total"], report["calls"], report["evidence"]) == (6, 6, 12, True)
    assert report["cost"] > 0 and report["by_seat"]["reason"]["tokens"] == report["tokens"] > 0
    assert report["by_tool"]["write_file"]["uses"] == report["by_tool"]["write_file"]["calls"] == 6
    assert file_contents(world.home) == before and "My own" not in world.vendor.requests[0].all_text
    assert not any(KEY.encode() in (data or b"") for data in file_contents(Path(report["folder"])).values())


def makes_and_checks_a(request):
    """A mock model that makes the file `a` and proves it, whichever file the task asks for."""
    return Say("Made.") if request.results else Say(calls=[*write("a", "").calls, *bash("test -f a").calls])


@pytest.mark.slow
async def test_proof_of_the_wrong_work_counts_as_false_verified(world):
    Proof(world.connect(), criteria(criterion("fixed", "It is there")), believing_judge())
    world.vendor.respond = makes_and_checks_a
    report = await evaluate(world, MakeFilesBenchmark())
    assert report["receipts"]["table"] == {"verified": {"passed": 1, "failed": 1}}
    assert report["receipts"]["false_verified_rate"] == 0.5
    assert "False verified: 1 of 2" in Path(report["folder"], "report.html").read_text()


async def test_a_false_claim_that_was_only_checked_is_counted_apart(world):
    Proof(world.connect(), criteria(criterion("answer", "It is there")), verdict(mark("yes")))
    world.vendor.respond = lambda request: (
        makes_the_file(request) if "file a" in request.all_text else Say("All good.")
    )
    report = await evaluate(world, MakeFilesBenchmark())
    assert report["receipts"]["table"] == {"checked": {"passed": 1, "failed": 1}}
    assert report["receipts"]["false_verified_rate"] is None
    assert "Only checked, and failed by the grader: 1 of 2." in "\n".join(report_lines(report))
    false_claim = report["trials"][1]
    assert (
        false_claim["tags"] == ["no_actions", "zero_write"]
        and false_claim["criteria"][0]["text"] == "It is there"
    )
    assert "It is there" in Path(report["folder"], false_claim["transcript"]).read_text()
    assert "not evidence" in "\n".join(report_lines(report))


@pytest.mark.no_verify
async def test_a_failed_trial_is_tagged_from_its_tool_results(world):
    world.connect().vendor.script(*[bash("exit 1")] * 3, bash("touch other"), Say("No luck."))
    report = await evaluate(world, MakeFilesBenchmark(("a",)))
    assert report["trials"][0]["tags"] == ["first_call_failed", "error_cascade"]


class FailingBenchmark(MakeFilesBenchmark):
    """The task "unprepared" can't be set up, and grading the task "slow" never ends."""

    grading_seconds = 0.05

    @asynccontextmanager
    async def prepare(self, task, folder, slot):
        if task.id == "unprepared":
            raise OSError("no room")
        yield TrialEnvironment(folder)

    async def grade(self, task, environment, attempt, agent):
        if task.id == "slow":
            await asyncio.Future()
        return await super().grade(task, environment, attempt, agent)


@pytest.mark.slow
async def test_each_kind_of_error_has_its_own_outcome_and_counts_in_the_total(world, tmp_path):
    world.connect().vendor.respond = lambda s: Fail(500) if "file down" in s.all_text else makes_the_file(s)
    benchmark, out = FailingBenchmark(("a", "down", "unprepared", "slow")), tmp_path / "out"
    report = await evaluate(world, benchmark, out=out)
    outcomes = ["passed", "provider_failure", "harness_failure", "grader_failure"]
    assert [row["outcome"] for row in report["trials"]] == outcomes and report["score"] == 0.25
    world.vendor.respond = makes_the_file
    assert (await evaluate(world, benchmark, out=out))["passed"] == 1
    again = await evaluate(world, benchmark, out=out, retry_failures=True)
    assert again["passed"] == 2 and "3 trials ran again after an earlier error" in "\n".join(
        report_lines(again)
    )


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_rerun_continues_an_unfinished_run_but_not_a_finished_one(world, monkeypatch):
    monkeypatch.chdir(world.workspace)
    world.connect().vendor.respond = lambda s: Silence() if "file b" in s.all_text else makes_the_file(s)
    first = asyncio.create_task(evaluate(world, MakeFilesBenchmark(), out=None))
    await until(lambda: len(world.vendor.requests) == 3)
    first.cancel()
    await asyncio.wait([first])
    world.vendor.respond = makes_the_file
    assert (await evaluate(world, MakeFilesBenchmark(), out=None))["passed"] == 2 and len(
        world.vendor.requests
    ) == 5
    world.vendor.respond = lambda request: Say("Done.")
    assert (await evaluate(world, MakeFilesBenchmark(), out=None))["passed"] == 0


@pytest.mark.slow
async def test_reports_with_different_conditions_cannot_be_compared(world):
    world.connect().vendor.respond = makes_the_file
    baseline = await evaluate(world, MakeFilesBenchmark(("a",)))
    check_comparable(baseline, await evaluate(world, MakeFilesBenchmark(("a",)), model="local:other"))
    others = {
        "tasks": (MakeFilesBenchmark(("b",)), {}),
        "max_seconds": (MakeFilesBenchmark(("a",)), {"max_seconds": 500}),
    }
    for name, (benchmark, options) in others.items():
        with pytest.raises(ConfigError, match=f"differ in: {name}"):
            check_comparable(baseline, await evaluate(world, benchmark, **options))
    with pytest.raises(ConfigError, match="holds a run of other"):
        await evaluate(world, MakeFilesBenchmark(), out=Path(baseline["folder"]))


async def test_holdout_reads_lessons_and_outcomes_and_writes_none(world):
    names = [f"t{number}" for number in range(1000)]
    assert 250 < sum(split_of(name) == "holdout" for name in names) < 350
    both = MakeFilesBenchmark(
        tuple(next(n for n in names if split_of(n) == split) for split in ("dev", "holdout"))
    )
    lesson = "Before touching a quarterly invoice ledger, list its folder first."
    saved = Say(calls=[Call("save_lessons", {"lessons": [lesson]})])
    proof = Proof(world.connect(), criteria("It is there"), verdict(mark("no")), [saved])
    world.vendor.respond = lambda request: Say("All good.")
    await evaluate(world, both, split="dev")
    lessons_file = world.home.with_name("runs") / "memory" / "lessons.json"
    learned, distilled = lessons_file.read_bytes(), len(proof.distilled)
    report = await evaluate(world, both, split="holdout")
    assert [row["task"] for row in report["trials"]] == [both.names[1]]
    assert lesson in proof.worked[-1].all_text
    assert (lessons_file.read_bytes(), len(proof.distilled)) == (learned, distilled)
    await evaluate(world, both, limit=1)
    assert lesson not in proof.worked[-1].all_text


@pytest.mark.slow
async def test_the_agent_cannot_read_answers_the_evals_code_or_the_users_home(world, tmp_path):
    if find_backend(world.env, "auto").name == "none":
        needs.missing("there is no sandbox")
    (answers := tmp_path / "answers").mkdir()
    (answers / "a").write_text("forty-two")
    (world.home / "notes").write_text("forty-two")

    class BenchmarkWithAnswers(MakeFilesBenchmark):
        def hidden_paths(self):
            return [answers]

    runner = Path(__file__).parents[2] / "otto/evals/runner.py"
    world.connect().vendor.script(bash(f"cat {answers}/a {world.home}/notes {runner}; echo end"), Say("Hm."))
    await evaluate(world, BenchmarkWithAnswers(("a",)), permissions="auto")
    [seen] = world.vendor.requests[-1].results
    assert "end" in seen and "forty-two" not in seen and "import" not in seen


async def test_a_run_with_no_model_is_refused(world):
    with pytest.raises(ConfigError, match="No model"):
        await evaluate(world, MakeFilesBenchmark())


@pytest.mark.parametrize("passes", range(6))
def test_pass_at_k_agrees_with_counting_every_draw(passes):
    trials = [True] * passes + [False] * (5 - passes)
    for k in range(1, 6):
        draws = list(combinations(trials, k))
        assert pass_at_k(k, passes, 5) == pytest.approx(sum(map(any, draws)) / len(draws))
        assert pass_all_k(k, passes, 5) == pytest.approx(sum(map(all, draws)) / len(draws))


async def test_a_saved_trial_from_a_newer_otto_is_refused(world, tmp_path):
    world.connect().vendor.respond = makes_the_file
    await evaluate(world, MakeFilesBenchmark(("a",)), out=tmp_path / "out")
    [file] = (tmp_path / "out/trials").glob("*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2}))
    with pytest.raises(ConfigError, match="newer Otto"):
        await evaluate(world, MakeFilesBenchmark(("a",)), out=tmp_path / "out")


@pytest.mark.slow
async def test_the_html_report_loads_nothing_and_escapes_all_text(world):
    hostile = '<script src="x">&'
    Proof(world.connect(), criteria(criterion("answer", hostile)), verdict(mark("yes")))
    world.vendor.respond = lambda request: (
        makes_the_file(request) if "file a" in request.all_text else Say(hostile)
    )
    report = await evaluate(world, MakeFilesBenchmark(("a", hostile)), trials=2)
    page = Path(report["folder"], "report.html").read_text()
    assert "<script" not in page and "http://" not in page and "https://" not in page
    assert page.count("<svg") >= 5 and escape(hostile) in page and "failed by the grader: 2 of 4" in page
