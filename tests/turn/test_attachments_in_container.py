"""Attachments in a session that works in a container."""

import pytest

from tests.support.pictures import picture, pictures_in
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.vendor import MODELS_FOR_EVERY_SEAT, Call, Say

pytestmark = group


@pytest.mark.slow
async def test_files_come_from_the_container_and_a_dragged_image_from_this_machine(world, podman):
    podman.start("attaching")
    world.env |= {name: value for name, value in podman.env.items() if name != "HOME"}
    dragged = world.workspace.parent / "dragged.png"
    dragged.write_bytes(picture())
    (world.workspace / "host.txt").write_text("outside")
    world.connect("anthropic").vendor.models = list(MODELS_FOR_EVERY_SEAT)
    write = Call("write_file", {"path": "inner.txt", "content": "inside\n"})
    world.vendor.script(Say(calls=[write]), Say("Written."), Say("Seen."))
    async with world.session(container="attaching") as session:
        await session.run("go", lambda event: None)
        await session.run(f"@inner.txt @host.txt {dragged}", lambda event: None)
    last = world.vendor.requests[-1]
    assert ("user", "1\tinside") in last.texts and ("user", "1\toutside") not in last.texts
    assert len(pictures_in(last)) == 1
