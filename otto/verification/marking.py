"""Turning the judge's verdict into marks. Otto runs the checks that it cites, and the runs decide."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from otto.core.steps import CHECK_JOB, JUDGE_JOB, Step
from otto.core.text import one_line
from otto.core.tools import Effect
from otto.gates.claimed_action import find_false_claim
from otto.tools.shell.classify import classify_command
from otto.verification.evidence.check import Check
from otto.verification.evidence.comparison import ComparedTest, Comparison
from otto.verification.evidence.finding.command_line import is_search
from otto.verification.evidence.measurement import Measurement
from otto.verification.evidence.measurer import CANNOT_START
from otto.verification.evidence.objections import NO_BROKEN_TEST, find_objections, names_of
from otto.verification.evidence.suite_parts import part_of_suite
from otto.verification.judge_input import WorkToJudge
from otto.verification.marks import make_mark
from otto.verification.proof_rules import CitedCheck, Claim, Ruling, rule_on, rule_on_record
from otto.verification.proofs import NEEDS_A_RUN, Criterion
from otto.verification.step_checks import StepCheck
from otto.verification.task_runs import TaskRuns
from otto.verification.verdict import VerdictItem

if TYPE_CHECKING:
    from otto.core.json_types import Basis, CriterionMark

# How many of the checks that are cited for one criterion are run.
MAX_CITED_CHECKS = 6


class Marking(NamedTuple):
    """The marks of the criteria, followed by one for each objection of Otto's own."""

    marks: list[CriterionMark]
    # It includes the cited checks.
    measurement: Measurement
    # The tests that make a mark "no".
    tests_at_fault: list[ComparedTest]
    # Whether a new test from the worker could show a criterion that nothing shows yet.
    wants_test: bool


@dataclass(frozen=True)
class _Decided:
    """A criterion, the judge's item, and what Otto's code makes of a "yes"."""

    criterion: Criterion
    item: VerdictItem
    ruling: Ruling | None = None
    cited: Sequence[CitedCheck] = ()

    @property
    def is_shown(self) -> bool:
        return self.ruling is not None and self.ruling.is_shown


class Marker:
    """Marks one answer."""

    def __init__(self, work: WorkToJudge, runs: TaskRuns) -> None:
        self._work = work
        self._runs = runs
        self._measurement = work.measurement
        self._measured = {comparison.check: comparison for comparison in work.measurement.project}

    async def mark(self, items: Sequence[VerdictItem]) -> Marking:
        pairs = list(zip(self._work.criteria, items, strict=True))
        # `kept` goes last, because the checks that are cited for the others can show a broken test too.
        decided = {}
        for index in sorted(range(len(pairs)), key=lambda index: pairs[index][0].proof == "kept"):
            decided[index] = await self._decide(*pairs[index])
        in_order = [
            self._with_checks_of_others(decided[index], decided.values()) for index in range(len(pairs))
        ]
        rulings = [(one.criterion.proof, one.ruling) for one in in_order if one.ruling]

        meant_to_fail = {
            test.id
            for proof, ruling in rulings
            if proof == "fails" and ruling.met == "yes"
            for test in ruling.tests
        }
        objections = find_objections(self._measurement, meant_to_fail)
        if any(proof == "kept" and ruling.met in ("no", "blocked") for proof, ruling in rulings):
            objections = [objection for objection in objections if objection.rule != NO_BROKEN_TEST]
        marks = [self._criterion_mark(one) for one in in_order]
        unmet = [ruling for _, ruling in rulings]
        for objection in objections:
            ruling = Ruling(objection.met, objection.measured, objection.tests)
            marks.append(self._with_ruling(make_mark(objection.rule, "no"), ruling, ()))
            unmet.append(ruling)
        at_fault = {test.id: test for ruling in unmet if ruling.met == "no" for test in ruling.tests}
        wants_test = any(ruling.wants_test for _, ruling in rulings)
        return Marking(marks, self._measurement, list(at_fault.values()), wants_test)

    async def _decide(self, criterion: Criterion, item: VerdictItem) -> _Decided:
        if item.met != "yes":
            return _Decided(criterion, item)
        if objection := self._objection_from_record(criterion, item):
            return _Decided(criterion, replace(item, met="no", why=objection))
        if criterion.proof == "answer":
            return _Decided(criterion, item)
        if criterion.proof == "record":
            outdated = await self._measure_all(self._checks_before_the_last_change(item), may_ask=False)
            return _Decided(criterion, item, rule_on_record(outdated, self._measurement), outdated)
        cited = await self._measure_cited(criterion, item) if criterion.proof in NEEDS_A_RUN else []
        ruling = rule_on(criterion.proof, self._claim(criterion, item, cited))
        if ruling.wants_test or (criterion.proof == "passes" and not cited and not self._measurement.project):
            # The user's own check commands can show it too.
            check_steps = [step for step in self._work.steps.steps if step.job == CHECK_JOB]
            cited += await self._measure_all(self._runs.step_checks.in_steps(check_steps))
            ruling = rule_on(criterion.proof, self._claim(criterion, item, cited))
        return _Decided(criterion, item, ruling, cited)

    def _with_checks_of_others(self, one: _Decided, everything: Iterable[_Decided]) -> _Decided:
        """Let a check that shows one `fixed` criterion show another too, as a test of the project would."""
        if not one.ruling or not one.ruling.wants_test:
            return one
        shown = [other for other in everything if other.criterion.proof == "fixed" and other.is_shown]
        cited = [*one.cited, *(check for other in shown for check in other.cited)]
        ruling = rule_on("fixed", self._claim(one.criterion, one.item, cited))
        return replace(one, ruling=ruling, cited=cited) if ruling.is_shown else one

    def _objection_from_record(self, criterion: Criterion, item: VerdictItem) -> str:
        """Why the steps themselves rule out a "yes", or "" if they don't."""
        steps = self._work.steps.steps
        made_a_call = self._work.is_document or any(step.job not in (CHECK_JOB, JUDGE_JOB) for step in steps)
        if not made_a_call and criterion.proof != "answer":
            return "No tool was called, so nothing was done."
        if not item.cited and criterion.proof in ("record", "answer"):
            false_claim = find_false_claim(self._work.answer, steps)
            return f'The answer says "{false_claim}", but no call did that.' if false_claim else ""
        # A walk that expects an error passes when it sees one. So a failed walk supports no criterion at all.
        failed_walks = [step for step in item.steps if step.is_walk and not step.passed]
        if failed_walks and not any(step.passed for step in item.steps):
            walk = failed_walks[-1].result
            return f"The cited walk did not pass: `{one_line(walk['target'], 80)}` ({walk['summary']})."
        return ""

    def _checks_before_the_last_change(self, item: VerdictItem) -> list[StepCheck]:
        """The cited commands that passed on other files than the final ones, and changed none themselves."""
        changing = [step.index for step in self._work.steps.steps if step.result["changed"]]
        earlier = [
            step
            for step in item.steps
            if changing and step.index < changing[-1] and not step.result["changed"]
        ]
        return [
            one
            for one in self._runs.step_checks.in_steps(earlier)
            if one.passed_in_step and not one.check.runner and not is_search(one.check)
        ]

    async def _measure_cited(self, criterion: Criterion, item: VerdictItem) -> list[CitedCheck]:
        wanted = self._runs.step_checks.in_steps(item.steps)
        measurement = self._measurement
        if criterion.proof == "fixed" and any(map(measurement.is_fixed, measurement.tests)):
            # Running a part of the suite again would add nothing.
            wanted = [one for one in wanted if not one.check.runner or one.check in self._measured]
        return await self._measure_all(wanted)

    async def _measure_all(self, wanted: Sequence[StepCheck], *, may_ask: bool = True) -> list[CitedCheck]:
        trees = self._measurement.trees
        if not trees:
            return []
        last_steps: dict[Check, Step] = {one.check: one.step for one in sorted(wanted, key=_step_index)}
        checks = sorted(last_steps, key=lambda check: (bool(check.runner), last_steps[check].index))
        cited = []
        for check in checks[-MAX_CITED_CHECKS:]:
            part = part_of_suite(check, self._measurement.project, trees.final)
            if not part and check not in self._measured:
                self._measured[check] = await self._runs.measure(check, trees, may_ask=may_ask)
            one = CitedCheck(
                part or self._measured[check],
                succeeded_in_step=last_steps[check].result["exit_code"] == 0,
                passed_in_step=StepCheck(check, last_steps[check]).passed_in_step,
                only_reads=classify_command(check.command).effect is Effect.READ,
                is_search=is_search(check),
            )
            if _was_cleaned_away(one):
                continue
            cited.append(one)
            if not part:
                others = [*self._measurement.others, _counted(one)]
                self._measurement = replace(self._measurement, others=others)
        return cited

    def _claim(self, criterion: Criterion, item: VerdictItem, cited: Sequence[CitedCheck]) -> Claim:
        return Claim(
            text=criterion.text,
            cited=cited,
            test_names=item.tests,
            cites_other_run=any(step.passed and step.result["name"] != "execute_bash" for step in item.steps),
            measurement=self._measurement,
        )

    def _criterion_mark(self, decided: _Decided) -> CriterionMark:
        item = decided.item
        basis: Basis = "none"
        if item.cited:
            basis = "steps"
        elif item.met == "yes":
            basis = "answer"
        first_steps = {number: group[0] for number, group in item.cited.items()}
        mark = make_mark(decided.criterion.text, item.met, item.why, basis=basis, cited=first_steps)
        mark["proof"] = decided.criterion.proof
        if decided.ruling and decided.ruling.measured:
            return self._with_ruling(mark, decided.ruling, [one.comparison for one in decided.cited])
        return mark

    def _with_ruling(self, mark: CriterionMark, ruling: Ruling, cited: Sequence[Comparison]) -> CriterionMark:
        """The mark as the ruling leaves it, with the runs that the ruling rests on."""
        measurement = self._measurement
        ids = {test.id for test in ruling.tests}
        holding = [one for one in (*measurement.project, *cited, *measurement.others) if _has_any(one, ids)]
        checks = {one.check for one in holding[:1] or cited or measurement.project}
        why = mark["why"]
        if ruling.met != "yes":
            finding = ruling.measured[0].upper() + ruling.measured[1:]
            why = f"{finding}: {names_of(ruling.tests)}." if ruling.tests else f"{finding}."
        return {
            **mark,
            "met": ruling.met,
            "why": why,
            "basis": "runs",
            "measured": ruling.measured,
            "tests": [test.id for test in ruling.tests],
            "shown": ruling.is_shown,
            "runs": [index for index, run in enumerate(measurement.runs) if run.check in checks],
        }


def _counted(cited: CitedCheck) -> Comparison:
    """The comparison as the receipt counts it. Looking for something that is gone is not a broken test."""
    comparison = cited.comparison
    is_a_look = cited.is_search or (cited.only_reads and any(test.is_broken for test in comparison.tests))
    return replace(comparison, tests=(), has_after=False) if is_a_look else comparison


def _was_cleaned_away(cited: CitedCheck) -> bool:
    """Whether the check ran a program that is gone, as after `make clean`. It then shows nothing."""
    exit_codes = (run.exit_code for run in cited.comparison.runs if run.files == "after")
    return cited.succeeded_in_step and next(exit_codes, None) in CANNOT_START


def _has_any(comparison: Comparison, ids: set[str]) -> bool:
    return any(test.id in ids for test in comparison.tests)


def _step_index(one: StepCheck) -> int:
    return one.step.index
