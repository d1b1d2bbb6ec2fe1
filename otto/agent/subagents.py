"""One bounded job in another mode. The parent gets only the report."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict

from otto.agent.answers import latest_answer
from otto.agent.child_log import child_journal
from otto.agent.interruptions import close_open_calls
from otto.agent.loop_factory import new_conversation, new_model_client, new_permission_gate
from otto.agent.turn_context import TurnContext
from otto.core.entries import from_otto, latest
from otto.core.errors import OttoError, StoreError
from otto.core.modes import SOLVE, Mode
from otto.core.steps import paths_changed_by, steps_since
from otto.core.text import listing, plural
from otto.core.tools import ToolOutput
from otto.gates.cut_off import CutOffGate
from otto.gates.empty_reply import EmptyReplyGate
from otto.gates.irreversible_call import IrreversibleCallGate
from otto.gates.stuck import StuckGate

MAX_EXCHANGES = 8

_PARENT_ONLY = ("delegate", "switch_mode", "ask_user")
_WRITERS = ("write_file", "edit_file")
_WORDS_SHARE = 0.25


async def run_subagent(
    context: TurnContext,
    job: str,
    mode: Mode,
    task: str,
    ready: Callable[[], Awaitable[None]] | None = None,
) -> ToolOutput:
    """`job` names its steps in the log. Only a `solve` job can change anything."""
    writes = mode is SOLVE
    tools = {
        name: tool
        for name, tool in context.environment.tools.items()
        if name not in _PARENT_ONLY and (writes or name not in _WRITERS)
    }
    journal = child_journal(context.journal, job)
    context_entry = latest(context.journal.entries, "context")
    assert context_entry, "a turn is briefed before it works"
    system = "\n\n".join([context_entry.body["system"], *_new_instructions(context)])
    journal.record(
        "context", {**context_entry.body, "system": system, "tools": [asdict(t.spec) for t in tools.values()]}
    )
    words = context.user_messages(new_model_client(context, "delegate").window(mode.seat) * _WORDS_SHARE)
    journal.record("prompt", {"text": f"{words}\n\n{from_otto(_brief(mode, task))}"})

    gates = (
        new_permission_gate(context, is_read_only=lambda action: not writes),
        IrreversibleCallGate(),
        StuckGate(),
        EmptyReplyGate(),
        CutOffGate(),
    )
    loop = new_conversation(
        context,
        journal=journal,
        job="delegate",
        seat=lambda: mode.seat,
        tools=tools,
        gates=gates,
        before_change=ready,
        max_exchanges=MAX_EXCHANGES,
        tool_job=job,
    )
    trouble = ""
    try:
        if (await loop.run()).message.calls:
            trouble = f"It used its {MAX_EXCHANGES} exchanges without finishing."
    except StoreError:
        raise
    except OttoError as error:
        trouble = f"It stopped early. {context.explain_error(error)}"
    finally:
        close_open_calls(journal, tools)
        for tool in tools.values():
            await tool.release(job)

    steps, report = steps_since(journal.entries, 0), latest_answer(journal.entries, allow_partial=True)
    changed = f"It changed {listing(files, 30)}." if (files := paths_changed_by(steps)) else ""
    refusals = [
        f"The person refused a call: {step.result['said']}" for step in steps if "said" in step.result
    ]
    remarks = " ".join(filter(None, [trouble, "" if report else "It gave no report.", changed, *refusals]))
    return ToolOutput(
        "\n\n".join(filter(None, [report, remarks and from_otto(remarks)])),
        ok=bool(report) and not trouble,
        summary=plural(len(steps), "step") + (", unfinished" if trouble else ""),
        user_words="\n".join(step.result["said"] for step in steps if "said" in step.result),
    )


def _brief(mode: Mode, task: str) -> str:
    limits = "" if mode is SOLVE else " You can only read, with commands too."
    return (
        "Above is what the person said. Their limits bind you, but it is not your job: another agent is "
        f"doing it, and has given you one part, in {mode.name} mode. {mode.guidance}{limits} You have "
        f"{MAX_EXCHANGES} exchanges, so make calls together. End with a report that stands alone: it is all that "
        f"the agent will see.\n\nYour job: {task}"
    )


def _new_instructions(context: TurnContext) -> list[str]:
    """Standing instructions that have changed since the system prompt was written."""
    for entry in reversed(context.journal.entries):
        if "instructions" in entry.body:
            return [entry.body["text"]] if entry.kind == "note" else []
    return []
