"""The system prompt, and the rule that a request only grows at its end."""

import pytest

from tests.support.vendor import APIS, Call, Say


@pytest.mark.parametrize("api", APIS)
async def test_requests_only_grow_at_their_end_across_turns_and_resume(world, api):
    step = Say("Looking.", thinking="Hm.", calls=[Call("execute_bash", {"command": "true"})])
    world.connect(api).vendor.script(step, Say("One.", thinking="So."), step, Say("Two."))
    await world.turn("first")
    (world.workspace / "AGENTS.md").write_text("Use tabs.")
    await world.turn("second", resume="last")
    field = {"responses": "input", "gemini": "contents"}.get(api, "messages")
    bodies = [request.json for request in world.vendor.requests]
    for earlier, later in zip(bodies, bodies[1:], strict=False):  # noqa: RUF007
        assert later | {field: later[field][: len(earlier[field])]} == earlier
    assert world.vendor.requests[-1].all_text.count("Use tabs.") == 1


async def test_instructions_reach_the_prompt_from_the_home_and_the_repository_down(world):
    inner = world.workspace / "pkg"
    inner.mkdir()
    (world.workspace / ".git").mkdir()
    (world.home / "AGENTS.md").write_text("From home.")
    (world.workspace / "CLAUDE.md").write_text("From the root.")
    (inner / "AGENTS.md").write_text("From the package.")
    world.connect().vendor.script(Say("Hello."))
    await world.turn(workspace=inner)
    system = world.vendor.requests[0].system
    assert system.index("From home.") < system.index("From the root.") < system.index("From the package.")


async def test_a_new_workspace_starts_a_new_prompt_and_drops_stale_thinking(world):
    other = world.workspace.with_name("other")
    other.mkdir()
    world.connect("anthropic").vendor.script(Say("One.", thinking="Bound to the first prompt."), Say("Two."))
    async with world.session() as session:
        await session.run("first", lambda event: None)
        await session.move_to(other, lambda event: None)
    assert (await world.turn(resume=session.log.id)).end["text"] == "Two."
    request = world.vendor.requests[1]
    assert str(other) in request.system and "Bound to the first" not in str(request.json)
