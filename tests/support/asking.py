"""Running one turn of scripted tool calls, with a user who answers its approval requests."""

from otto.core.gates import ApprovalDecision
from tests.support.vendor import Call, Say
from tests.support.world import Events

NO = ApprovalDecision("no")


def bash(command, **more):
    return Call("execute_bash", {"command": command, **more})


async def attended(world, calls, answer=NO, **options):
    """Run a turn that makes `calls`, and return its events. `answer` may be a function of the session."""
    world.connect().vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."))
    events = Events()
    async with world.session(attended=True, **options) as session:

        def watch(event):
            events.append(event)
            if event["type"] == "approval_request":
                session.answer(event["id"], answer(session) if callable(answer) else answer)

        await session.run("go", watch)
    return events


def outcomes(events):
    return [result["outcome"] for result in events.of("tool_result")]
