"""Attaching the files, folders and images that a message names."""

import json
import sys

import pytest

from otto.context.verbatim import all_user_words
from otto.files.mentions import find_mentions
from otto.verification.user_request import request_parts
from tests.support.chat import open_chat
from tests.support.pictures import picture, pictures_in
from tests.support.vendor import APIS, MODELS_FOR_EVERY_SEAT, Call, Fail, Raw, Say
from tests.support.world import Events

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX names or links")


@pytest.fixture
def world(world):
    world.vendor.models = list(MODELS_FOR_EVERY_SEAT)
    return world


def create_file(folder, name, content=None):
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(picture() if content is None else content.encode())
    return file


def attached_names(events):
    return [note["name"] for note in events.of("note") if note["topic"] == "attachment"]


def notices(events):
    return "\n".join(notice["text"] for notice in events.of("notice"))


async def send_message(world, message, **options):
    world.vendor.script(Say("Seen."))
    events = await world.turn(message, **options)
    assert events.end["status"] == "answered"
    return events


def use_worker_without_vision(world):
    world.connect().routes(pins={"reason": "local:fake-model", "vision": "local:eyes"})
    return world


@pytest.mark.parametrize("api", APIS)
async def test_a_worker_that_sees_gets_the_image_itself(world, api):
    world.connect(api)
    if api == "chat":
        listing = json.dumps({"data": [{"id": "fake-model", "input_modalities": ["text", "image"]}]})
        world.vendor.list_models = lambda api, query: Raw(listing, content_type="application/json")
        world.routes(pins={"reason": "local:fake-model"})
    create_file(world.workspace, "shot.png")
    events = await send_message(world, "What is wrong in @shot.png?")
    assert [image.size for image in pictures_in(world.vendor.requests[0])] == [(40, 30)]
    assert (
        attached_names(events) == ["shot.png"] and not notices(events) and "base64" not in json.dumps(events)
    )


@posix
async def test_an_image_is_found_however_a_person_or_a_terminal_writes_its_path(world):
    world.connect("anthropic")
    out = world.workspace.parent / "out"
    spaced, quoted = create_file(out, "my shot (1).png"), create_file(out, "it's.PNG")
    mac, plain = create_file(out, "Screenshot 9.41\u202fAM.png"), create_file(world.workspace, "img/a.png")
    create_file(world.workspace, "(1).png")
    ways = {
        "see img/a.png.": plain,
        "(`img/a.png`)": plain,
        "isn't ./img/a.png's edge, in img/a.png, off?": plain,
        "![x](img/a.png)": plain,
        f"'{spaced}' why": spaced,
        f'@"{spaced}"': spaced,
        f"look at {spaced} now": spaced,
        str(spaced).replace(" ", "\\ ").replace("(", "\\(").replace(")", "\\)"): spaced,
        spaced.as_uri(): spaced,
        "'" + str(quoted).replace("'", "'\\''") + "'": quoted,
        str(mac).replace(" ", "\\ "): mac,
    }
    for message, file in ways.items():
        expected = "img/a.png" if file == plain else str(file)
        assert attached_names(await send_message(world, message)) == [expected], message


async def test_words_that_name_no_file_stay_text(world):
    create_file(world.workspace, "notes.txt", "private")
    create_file(world.workspace, "a.png")
    message = "@property me@notes.txt notes.txt @. @/ @ gone.png https://x.example/a.png @\0 @" + "x" * 300
    events = await send_message(world.connect("anthropic"), message)
    assert (
        not attached_names(events)
        and not notices(events)
        and world.vendor.requests[0].texts == [("user", message)]
    )


def test_scanning_a_huge_message_stops_at_its_limit():
    assert len(list(find_mentions("@a.png ".ljust(1000) * 5000))) == 100


async def test_a_text_file_counts_as_read_but_never_as_the_persons_words(world):
    create_file(world.workspace, "src/a.py", "secret_plan = 1\n")
    write = Call("write_file", {"path": "src/a.py", "content": "x = 2\n"})
    world.connect().vendor.script(Say(calls=[write]), Say("Done."))
    events = Events()
    async with world.session() as session:
        await session.run("Rewrite @src/a.py, in @src/", events.append)
        path = session.log.entries
    assert attached_names(events) == ["src/a.py", "src"] and events.of("tool_result")[0]["ok"]
    sent = world.vendor.requests[0].all_text
    assert "</otto>\n\n1\tsecret_plan = 1" in sent and sent.endswith("</otto>\n\nsrc/a.py")
    assert all_user_words(path, 1000) == "Rewrite @src/a.py, in @src/"
    assert (
        "was given src/a.py" in request_parts(path, 1)[0] and "secret_plan" not in request_parts(path, 1)[0]
    )


async def test_long_files_share_a_quarter_of_the_window(world):
    for name, lines in (("big.txt", 50_000), ("small.txt", 3)):
        create_file(world.workspace, name, "some words\n" * lines)
    events = await send_message(world.connect(context_window=20_000), "@big.txt:10-20 @small.txt")
    sent = world.vendor.requests[0].texts[0][1]
    assert attached_names(events) == ["big.txt", "small.txt"] and 15_000 < len(sent) < 18_000
    assert "of 50000. Go on with start_line=" in sent and sent.endswith("3\tsome words")


@posix
async def test_what_is_private_denied_or_unreadable_is_not_attached_and_the_person_is_told(world):
    top = world.workspace.parent
    (
        create_file(world.home, "own.png"),
        create_file(top, ".ssh/id_rsa", "TOPSECRET"),
        create_file(top, "out.txt", "TOPSECRET"),
    )
    (
        create_file(world.workspace, "vault/a.txt", "TOPSECRET"),
        create_file(world.workspace, "fake.png", "words"),
    )
    create_file(world.workspace, "a.bin", "\0")
    (world.workspace / "link.txt").symlink_to(top / "out.txt")
    (top / "key.txt").symlink_to(top / ".ssh/id_rsa")
    assert world.run("permissions", "--deny", "read_file(vault)").returncode == 0
    message = f"{world.home}/own.png @{top}/.ssh/id_rsa @../key.txt @link.txt @vault/a.txt fake.png @a.bin"
    events = await send_message(world.connect("anthropic"), message)
    told = notices(events)
    assert not attached_names(events) and "TOPSECRET" not in world.vendor.requests[0].all_text
    assert told.count("Not attached: ") == 7 and told.count("holds credentials") == 3
    assert all(words in told for words in ("outside the workspace", "deny rule", "not an image", "binary"))


async def test_without_a_workspace_only_a_full_path_attaches(world):
    file = create_file(world.workspace, "a.txt", "hello")
    events = await send_message(world.connect(), f'@a.txt @"{file}"', workspace=None)
    assert attached_names(events) == [file.as_posix()] and "1\thello" in world.vendor.requests[0].all_text


async def test_a_worker_without_vision_can_ask_view_image_even_after_the_file_is_deleted(world):
    file = create_file(world.workspace.parent, "out.png")
    async with use_worker_without_vision(world).session() as session:
        world.vendor.script(Say("Later."))
        await session.run(f'"{file}"', lambda event: None)
        file.unlink()
        first = world.vendor.requests[0]
        reference = first.all_text.partition('Ask view_image about it, with the path "')[2].partition('"')[0]
        for path in (reference, "out.png"):
            world.vendor.script(Say(calls=[Call("view_image", {"path": path})]), Say("Red."), Say("Red."))
            await session.run("And?", lambda event: None)
            assert world.vendor.requests[-1].results[-1] == f"{path} (40x30, as attached):\nRed."
    assert [request.model for request in world.vendor.requests if pictures_in(request)] == ["eyes", "eyes"]


async def test_a_failover_to_a_model_without_vision_removes_the_image(world):
    world.connect().connect("anthropic").routes(
        pins={"reason": ["anthropic:claude-sonnet-5-5", "local:fake-model"]}
    )
    create_file(world.workspace, "a.png")
    world.vendor.script(Fail(429, retry_after=60))
    await send_message(world, "a.png")
    seeing, blind = world.vendor.requests
    assert pictures_in(seeing) and not pictures_in(blind) and "Ask view_image" in blind.all_text


async def test_a_worker_that_refuses_an_image_is_asked_again_without_it(world):
    create_file(world.workspace, "a.png")
    world.connect("responses").vendor.script(Fail(400, "Image input is not supported for this model."))
    await send_message(world, "a.png")
    assert [len(pictures_in(seen)) for seen in world.vendor.requests] == [1, 0]


async def test_with_no_vision_at_all_the_person_is_told(world):
    create_file(world.workspace, "a.png")
    events = await send_message(world.connect(), "a.png")
    assert "local:fake-model is not known to see images" in notices(events)
    assert not pictures_in(world.vendor.requests[0]) and "Don't guess" in world.vendor.requests[0].all_text


async def test_attachments_are_limited_and_only_the_newest_images_are_sent(world):
    for n in range(22):
        (world.workspace / f"{n}.png").write_bytes(picture((n + 1, 9)))
    events = Events()
    world.connect("anthropic").vendor.script(Say("Ok."), Say("Ok."))
    async with world.session() as session:
        await session.run(" ".join(f"{n}.png" for n in range(22)), events.append)
        await session.run("21.png", events.append)
    assert "Not attached: 20.png and what follows" in notices(events)
    assert [image.width for image in pictures_in(world.vendor.requests[1])] == [*range(2, 21), 22]


@pytest.mark.slow
async def test_an_image_outlives_its_file_through_export_import_fork_and_resume(world):
    file = create_file(world.workspace, "a.png")
    session = (await send_message(world.connect("anthropic"), "a.png")).end["session"]
    file.unlink()
    export = world.workspace / "s.json"
    for arguments in (("--export", session, "--to", export), ("--export", session, "--to", "s.md")):
        assert world.run("sessions", *arguments).returncode == 0
    assert "> Attached a.png (40x30)" in (world.workspace / "s.md").read_text("utf-8").replace("\\", "")
    assert world.run("sessions", "--import", export).returncode == 0
    copy = next(
        one["id"] for one in json.loads(world.run("sessions", "--json").stdout) if one["id"] != session
    )
    assert world.run("sessions", "--fork", copy).returncode == 0
    world.vendor.script(Say("Still red."))
    assert world.run("run", "Again?", "-r", "last").returncode == 0
    assert [image.size for image in pictures_in(world.vendor.requests[-1])] == [(40, 30)]
    export.write_text(export.read_text().replace('"base64":"', '"base64":"!'))
    assert "is damaged at entry" in world.run("sessions", "--import", export).stderr


async def test_compaction_leaves_a_reference_that_opens(world):
    create_file(world.workspace, "a.png"), create_file(world.workspace, "a.txt", "needle\n" * 500)
    events = Events()
    world.connect("anthropic").vendor.respond = lambda request: Say("Fine.")
    async with world.session() as session:
        await session.run("a.png @a.txt", events.append)
        await session.run("Next.", events.append)
        assert await session.compact(events.append)
        image, text = (note["reference"] for note in events.of("note") if note["topic"] == "attachment")
        world.vendor.script(
            Say(calls=[Call("recall_memory", {"query": text}), Call("view_image", {"path": image})])
        )
        start = len(world.vendor.requests)
        await session.run("And?", events.append)
    compacted, asked_seat, last = world.vendor.requests[start:]
    assert not pictures_in(compacted) and "needle" not in compacted.all_text
    assert f'view_image "{image}" opens it' in compacted.all_text
    assert pictures_in(asked_seat) and "needle" in last.results[0]


async def test_a_steering_message_attaches_before_the_next_request(world):
    create_file(world.workspace, "a.png")
    world.connect("anthropic").vendor.script(Say(calls=[Call("list_files")]), Say("Seen."))
    async with world.session() as session:
        await session.run(
            "Go.", lambda event: event["type"] == "tool_started" and session.steer("Match a.png")
        )
    assert [len(pictures_in(seen)) for seen in world.vendor.requests] == [0, 1]


async def test_the_screen_shows_an_attachment_by_name(world):
    create_file(world.workspace, "[b]a.png")
    world.connect("anthropic").vendor.script(Say("Quite red."))
    async with open_chat(world) as screen:
        await screen.say("see '[b]a.png'")
        await screen.expect("Quite red.")
        assert "+ Attached [b]a.png (40x30)" in screen.text
