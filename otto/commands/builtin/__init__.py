"""Otto's own slash commands, one to a file.

Each module here defines a `COMMAND`, which is all that it takes to appear in every chat:

    async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
        await ui.say(f"This session has {len(session.log.entries)} entries.")

    COMMAND = Command("count", "count the session's entries", run=run)

A chat imports all of them as it starts, so import anything heavy inside the function that needs it.
"""
