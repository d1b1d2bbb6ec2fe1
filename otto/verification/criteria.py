"""What done means for this turn: asked for beside the work, and kept up with what the person says."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from otto.agent.loop_factory import new_model_client
from otto.agent.structured_output import (
    InvalidStructuredOutput,
    as_data,
    harness_message,
    parse_structured_reply,
)
from otto.agent.turn_context import TurnContext
from otto.agent.undo_coverage import prepare_snapshot
from otto.context.tokens import BYTES_PER_TOKEN
from otto.core.entries import from_otto, this_turn
from otto.core.errors import ConfigError, StoreError
from otto.core.messages import Json
from otto.core.models import Request, ToolSpec
from otto.core.steps import current_criteria
from otto.core.text import one_line, well_formed
from otto.verification.prompts import load_prompt
from otto.verification.user_request import (
    earlier_conversation,
    is_go_on,
    join_within,
    request_parts,
    unfinished,
)

JUDGE_SEAT = "evaluate"
MAX_CRITERIA = 20
MAX_CRITERION_CHARS = 600
KINDS = ("chat", "task", "document")

_REQUEST_CHARS = 40_000
_EARLIER_CHARS = 8000
_CATCH_ALL = "The request is met, and every change to a file was called for by it"
_HOW = (
    "A judge will check these against your steps, the diff and your answer. If you change code, check it "
    "afterwards with commands that exit 0 only when it is right."
)
_PLAN_ONLY = (
    "The agent may only read, so where a change is asked for, done means a sound plan for it in the answer."
)
_FINISHED: Json = {"status": ""}
_FORM: Json = {
    "kind": {"type": "string", "enum": list(KINDS)},
    "criteria": {"type": "array", "items": {"type": "string"}},
}
_CONTINUES: Json = {"type": "boolean", "description": "The request is to go on with the unfinished task"}


class CriteriaTracker:
    """`missing` says why there are none. `since` is the turn in which the task began."""

    def __init__(
        self, context: TurnContext, *, verify: bool, checks: Sequence[str], saved: Sequence[str]
    ) -> None:
        """`checks` are run after any answer, and `saved` ones only after work."""
        self._context, self._journal, self.verify = context, context.journal, verify
        self._checks, self._saved = checks, saved
        self._asking: asyncio.Task[None] | None = None
        self._told: Json | None = None
        self._spare: Sequence[str] = ()
        self._open: Json | None = None
        self.current: Json | None = None
        # The checks of `current`, as they are run. The log has them with their secrets masked.
        self.commands: Sequence[str] = ()
        self.missing_reason = ""
        self.since = self._journal.entries[-1].turn
        self.is_document = asyncio.Event()

    def start(self) -> None:
        entries = self._journal.entries
        end, before = unfinished(entries) or (_FINISHED, None)
        message = next(this_turn(entries, "prompt")).body["text"]
        resumed = end["status"] == "needs_input" or (end["status"] and is_go_on(message))
        if resumed:
            self.since = before["since"] if before else end.get("since", self.since - 1)
        self._open = before if before and before["criteria"] else None
        if not self.verify:
            if self._checks:
                self._set("chat", [], "code")
        elif self._open and resumed and end["status"] != "needs_input":
            self._set(self._open["kind"], self._open["criteria"], "earlier")
        else:
            self.rewrite()

    def rewrite(self, *unlogged: str) -> None:
        """`unlogged` is an exchange that is not yet in the log. An earlier call is overtaken."""
        if self.verify:
            self.stop()
            parts = [*request_parts(self._journal.entries, self.since), *unlogged]
            self._asking = asyncio.create_task(self._ask(parts))

    def edit(self, texts: Sequence[str]) -> None:
        if not self.verify:
            raise ConfigError("This session runs with --no-verify, so it has no criteria.")
        texts = [" ".join(well_formed(text).split()) for text in texts if text.strip()]
        if not 0 < len(texts) <= MAX_CRITERIA or max(map(len, texts)) > MAX_CRITERION_CHARS:
            raise ConfigError(
                f"Give 1 to {MAX_CRITERIA} criteria, each of {MAX_CRITERION_CHARS} characters at most."
            )
        self.stop()
        self.missing_reason = ""
        self._set("document" if self.is_document.is_set() else "task", texts, "person")

    def count_as_work(self) -> None:
        """A conversation that changed files is judged after all."""
        if self.verify and self.current and self.current["kind"] == "chat":
            self._set("task", self._spare or [_CATCH_ALL], "code")
        elif not self.verify and self._saved:
            self._set("task", [], "code")

    @property
    def is_pending(self) -> bool:
        return self._asking is not None and not self._asking.done()

    async def wait_until_ready(self) -> None:
        """Return once the criteria are logged, or can't be had."""
        while self._asking and self.is_pending:
            await asyncio.wait([self._asking])
        if self._asking and not self._asking.cancelled():
            self._asking.result()

    def stop(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def close(self) -> None:
        self.stop()
        if self._asking:
            await asyncio.gather(self._asking, return_exceptions=True)

    def tell_worker(self, *, again: bool = False) -> None:
        """Pass any new criteria to the worker."""
        now = self.current
        if not now or (now == self._told and not again) or not (now["criteria"] or now["checks"]):
            return
        lead = "Done means" if not self._told or again else "The criteria have changed. Done now means"
        lead = "The person has set the criteria. Done means" if now["by"] == "person" else lead
        lines = [f"{number}. {text}" for number, text in enumerate(now["criteria"], 1)]
        lines = [f"{lead}:", *lines, _HOW] if lines else []
        lines += [
            f"After your answer this program runs `{check}`, which must exit 0." for check in now["checks"]
        ]
        self._journal.note("criteria", "\n".join(lines))
        self._told = now

    def _set(self, kind: str, texts: Sequence[str], by: str) -> None:
        checks = dict.fromkeys([*self._checks, *(self._saved if kind != "chat" else ())])
        body = {"kind": kind, "criteria": list(texts), "checks": list(checks), "by": by, "since": self.since}
        if self.current is None or body | {"by": ""} != {**self.current, "by": ""}:
            self._journal.record("criteria", body)
            self.current = current_criteria(self._journal.entries)
            self.commands = list(checks)
        if kind != "chat":
            prepare_snapshot(self._context)
        if kind == "document":
            self.is_document.set()

    async def _ask(self, parts: Sequence[str]) -> None:
        # The worker's own request goes first, and is the one that a budget of one call buys.
        await asyncio.sleep(0)
        try:
            form = await self._call(parts)
        except StoreError:
            raise
        except Exception as error:
            stale = "The criteria could not be rewritten" if self.current else "No criteria could be had"
            self.missing_reason = f"{stale}. {self._context.explain_error(error)}"
            if not self.current:
                self._set("task", self._resumed["criteria"] if self._resumed else [], "code")
            return
        kind, texts = form["kind"], form["criteria"]
        if self._open and form.get("continues", kind == self._open["kind"] == "document") is True:
            self.since = self._open["since"]
            kind = "document" if self._open["kind"] == "document" else kind
        work = self.current if self.current and self.current["criteria"] else self._resumed
        if kind == "chat" and work:
            # "Thanks", said to work that is under way, doesn't take its criteria away.
            kind, texts = work["kind"], work["criteria"]
        self._spare, self.missing_reason = texts, ""
        self._set(kind, [] if kind == "chat" else texts, "judge")

    @property
    def _resumed(self) -> Json | None:
        return self._open if self._open and self._open["since"] == self.since else None

    async def _call(self, parts: Sequence[str]) -> Json:
        caller = new_model_client(self._context, "criteria")
        if self._context.budget.max_calls < 2:
            raise ConfigError("--max-calls leaves no call for them.")
        may_continue = self._open and not self._resumed and not self.current
        fields = {**_FORM, **({"continues": _CONTINUES} if may_continue else {})}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        spec = ToolSpec("set_criteria", "Say what kind of request this is, and what done means.", schema)
        text = self._question(parts, round(caller.window(JUDGE_SEAT) * BYTES_PER_TOKEN / 2))
        request = Request(load_prompt("criteria"), (harness_message(text),), (spec,))
        try:
            return _parse_criteria_form(
                parse_structured_reply(await caller.call(JUDGE_SEAT, request, lambda delta: None), spec)
            )
        except InvalidStructuredOutput as fault:
            again = from_otto(f"Your last reply was unusable: {fault}. Call set_criteria.")
            request = replace(request, messages=(harness_message(f"{text}\n\n{again}"),))
        return _parse_criteria_form(
            parse_structured_reply(await caller.call(JUDGE_SEAT, request, lambda delta: None), spec)
        )

    def _question(self, parts: Sequence[str], room: int) -> str:
        sections = []
        if before := earlier_conversation(self._journal.entries, self.since, min(_EARLIER_CHARS, room // 3)):
            sections.append(as_data("earlier conversation, for context only", before))
        sections += [from_otto(_PLAN_ONLY)] * (self._context.permission_mode == "plan")
        if old := self.current or self._open:
            if old is self._open and not self._resumed:
                label = "criteria of the last task, which is unfinished"
            else:
                whose = ", set by the person" * (old["by"] == "person")
                label = f"criteria so far{whose}; keep each as it is unless the request now differs"
            sections += [as_data(label, "\n".join(f"- {t}" for t in old["criteria"]))] * bool(old["criteria"])
        return "\n\n".join(
            [*sections, as_data("the request", join_within(parts, min(_REQUEST_CHARS, room // 2)))]
        )


def _parse_criteria_form(form: Json) -> Json:
    kind, given = str(form.get("kind", "")).strip().lower(), form.get("criteria") or []
    if not isinstance(given, list) or not all(isinstance(text, str) for text in given):
        raise InvalidStructuredOutput("`criteria` must be a list of sentences")
    texts = list(dict.fromkeys(filter(None, (one_line(text, MAX_CRITERION_CHARS) for text in given))))
    if kind != "chat" and not 0 < len(texts) <= MAX_CRITERIA:
        raise InvalidStructuredOutput("a task needs one to five criteria")
    return {**form, "kind": kind if kind in KINDS else "task", "criteria": texts[:MAX_CRITERIA]}
