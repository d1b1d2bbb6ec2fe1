"""Subagents: a short, separate conversation that does one job for the worker and reports back.

The manual calls a subagent a delegate. The worker sees only the report. The subagent's steps are logged as
`child` entries.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from otto.agent.answers import latest_answer
from otto.agent.child_log import child_journal
from otto.agent.interruptions import close_open_calls
from otto.agent.journal import Journal
from otto.agent.loop_factory import new_conversation, new_model_client, new_permission_gate
from otto.agent.tool_environment import tool_spec_json
from otto.agent.turn_context import TurnContext
from otto.core.entries import Entry, from_otto, latest, newest_first
from otto.core.errors import OttoError, StoreError
from otto.core.modes import SOLVE, Mode
from otto.core.steps import paths_changed_by, steps_since
from otto.core.text import listing, plural
from otto.core.tools import AgentTool, ToolOutput
from otto.gates.cut_off import CutOffGate
from otto.gates.empty_reply import EmptyReplyGate
from otto.gates.irreversible_call import IrreversibleCallGate
from otto.gates.stuck import StuckGate

MAX_EXCHANGES = 8

_WORKER_ONLY_TOOLS = ("delegate", "switch_mode", "ask_user")
_WRITING_TOOLS = ("write_file", "edit_file")
# The share of the subagent's window that the user's messages may take.
_USER_MESSAGES_SHARE = 0.25


async def run_subagent(
    context: TurnContext,
    job: str,
    mode: Mode,
    task: str,
    before_change: Callable[[], Awaitable[None]] | None = None,
) -> ToolOutput:
    """Have a subagent do `task`, and return its report. Only one in `solve` mode can change anything.

    `job` labels its steps in the log. `before_change` is awaited before each call that changes something.
    """
    may_write = mode is SOLVE
    tools = {
        name: tool
        for name, tool in context.tools.items()
        if name not in _WORKER_ONLY_TOOLS and (may_write or name not in _WRITING_TOOLS)
    }
    journal = child_journal(context.journal, job)
    _record_opening(context, journal, tools, mode, task)
    gates = (
        new_permission_gate(context, is_read_only=lambda call: not may_write),
        IrreversibleCallGate(),
        StuckGate(),
        EmptyReplyGate(),
        CutOffGate(),
    )
    conversation = new_conversation(
        context,
        journal=journal,
        job="delegate",
        seat=lambda: mode.seat,
        tools=tools,
        gates=gates,
        before_change=before_change,
        max_exchanges=MAX_EXCHANGES,
        tool_job=job,
    )
    why_unfinished = ""
    try:
        final_reply = await conversation.run()
        if final_reply.message.calls:
            why_unfinished = f"It used its {MAX_EXCHANGES} exchanges without finishing."
    except StoreError:
        raise
    except OttoError as error:
        why_unfinished = f"It stopped early. {context.explain_error(error)}"
    finally:
        close_open_calls(journal, tools)
        for tool in tools.values():
            await tool.release(job)
    return _report(journal.entries, why_unfinished)


def _record_opening(
    context: TurnContext, journal: Journal, tools: Mapping[str, AgentTool], mode: Mode, task: str
) -> None:
    """Start the subagent's log with the worker's system prompt, the user's messages and the task."""
    worker_context = latest(context.journal.entries, "context")
    assert worker_context, "a turn logs its system prompt before any work starts"
    body = worker_context.body.copy()
    if instructions := _changed_instructions(context.journal.entries):
        body["system"] += f"\n\n{instructions}"
    body["tools"] = [tool_spec_json(tool) for tool in tools.values()]
    journal.record("context", body)

    window = new_model_client(context, "delegate").window(mode.seat)
    user_messages = context.user_messages(window * _USER_MESSAGES_SHARE)
    prompt = f"{user_messages}\n\n{from_otto(_task_text(mode, task))}"
    journal.record("prompt", {"text": prompt, "workspace": body["workspace"]})


def _changed_instructions(entries: Sequence[Entry]) -> str:
    """The latest note about a change to the standing instructions, such as those in AGENTS.md.

    It is empty if they haven't changed since the system prompt was written.
    """
    for entry in newest_first(entries):
        if entry.kind == "context":
            break
        if entry.kind == "note" and "instructions" in entry.body:
            return entry.body["text"]
    return ""


def _task_text(mode: Mode, task: str) -> str:
    limits = "" if mode is SOLVE else " You can only read, with commands too."
    return (
        "Above is what the person said. Their limits bind you, but it is not your job: another agent is "
        f"doing it, and has given you one part, in {mode.name} mode. {mode.guidance}{limits} You have "
        f"{MAX_EXCHANGES} exchanges, so make calls together. End with a report that stands alone: it is all "
        f"that the agent will see.\n\nYour job: {task}"
    )


def _report(entries: Sequence[Entry], why_unfinished: str) -> ToolOutput:
    """The subagent's last answer, followed by any early stop, changed files and calls the user refused."""
    steps = steps_since(entries, 0)
    answer = latest_answer(entries, allow_partial=True)
    refusal_reasons = [step.result["said"] for step in steps if "said" in step.result]

    remarks = [why_unfinished] if why_unfinished else []
    if not answer:
        remarks.append("It gave no report.")
    if files := paths_changed_by(steps):
        remarks.append(f"It changed {listing(files, 30)}.")
    remarks += [f"The person refused a call: {reason}" for reason in refusal_reasons]

    paragraphs = [answer] if answer else []
    if remarks:
        paragraphs.append(from_otto(" ".join(remarks)))
    return ToolOutput(
        "\n\n".join(paragraphs),
        ok=bool(answer) and not why_unfinished,
        summary=plural(len(steps), "step") + (", unfinished" if why_unfinished else ""),
        user_words="\n".join(refusal_reasons),
    )
