"""`/jobs`: list the commands that run in the background, and stop one."""

from otto.commands.command import Command
from otto.commands.frontend import TerminalFrontend
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    labels = {f"job-{number}": f"Job {number}: {command}" for number, command in ui.running_jobs.items()}
    if not labels:
        await ui.say("No background command is running.", "status")
        return
    details = "These end with the session. Choose one to stop it now."
    if chosen := await ui.choose("Jobs", labels, details=details):
        await session.stop_job(int(chosen.removeprefix("job-")))
        await ui.say("Stopped it.", "status")


COMMAND = Command("jobs", "stop a background command", run_in_terminal=run)
