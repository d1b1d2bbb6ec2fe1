"""Preparing images for a model, and the `view_image` tool."""

import random
import struct
import zlib

import pytest
from PIL import Image

from otto.core.errors import ToolError
from otto.files.images import MAX_SENT_BYTES, prepare_image
from tests.support.pictures import decode_image, encode_image, picture, pictures_in
from tests.support.vendor import APIS, MODELS_FOR_EVERY_SEAT, Call, Fail, Say


@pytest.fixture
def world(world):
    world.vendor.models = list(MODELS_FOR_EVERY_SEAT)
    return world


def as_sent(data):
    return decode_image(prepare_image(data, "a").image.base64)


def look(path="a.png", **more):
    return Say(calls=[Call("view_image", {"path": path, **more})])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "QOI", "ICO"])
def test_every_format_is_sent_as_one_that_all_vendors_take(kind):
    image = as_sent(picture((32, 32), kind=kind))
    red, green, _ = image.getpixel((9, 9))
    assert image.format in ("PNG", "JPEG") and image.size == (32, 32) and red > 240 and green < 15


@pytest.mark.slow
def test_an_oversized_image_is_scaled_and_a_thin_one_keeps_a_row():
    prepared = prepare_image(picture((6000, 3000), kind="JPEG"), "a")
    assert (
        decode_image(prepared.image.base64).size == (2000, 1000)
        and prepared.description == "6000x3000, scaled to 2000x1000"
    )
    assert as_sent(picture((9000, 1))).size == (2000, 1)


def test_an_image_of_noise_is_compressed_to_fit_the_byte_limit():
    noise = Image.frombytes("RGB", (1400, 1400), random.Random(1).randbytes(1400 * 1400 * 3))
    prepared = prepare_image(encode_image(noise, "BMP"), "a")
    assert (
        len(prepared.image.base64) * 3 / 4 <= MAX_SENT_BYTES + 2
        and decode_image(prepared.image.base64).size == prepared.sent_size
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_photo_is_turned_upright_and_loses_its_metadata(kind):
    exif, image = Image.Exif(), Image.new("RGB", (80, 40), "white")
    exif[0x0112], exif[0x010F] = 6, "Maker"
    image.paste("black", (0, 0, 40, 40))
    prepared = prepare_image(encode_image(image, kind, exif=exif), "a")
    upright = decode_image(prepared.image.base64)
    assert upright.size == prepared.size == (40, 80) and not upright.getexif()
    assert upright.getpixel((20, 10))[0] < 30 and upright.getpixel((20, 70))[0] > 220


@pytest.mark.parametrize("ink", [0, 255])
def test_what_is_drawn_on_transparency_stays_visible(ink):
    logo = Image.new("RGBA", (20, 20), (ink, ink, ink, 0))
    logo.paste((ink, ink, ink, 255), (5, 5, 15, 15))
    flat = as_sent(encode_image(logo))
    assert flat.mode == "RGB" and abs(flat.getpixel((0, 0))[0] - flat.getpixel((10, 10))[0]) > 200


def test_sixteen_bits_cmyk_and_a_wholly_clear_image_are_read():
    deep = Image.new("I;16", (2, 1), 60_000)
    deep.putpixel((0, 0), 30_000)
    assert 120 < as_sent(encode_image(deep)).getpixel((0, 0))[0] < 135
    assert as_sent(picture(colour=(255, 0, 0, 0), mode="CMYK", kind="JPEG")).getpixel((0, 0))[0] < 20
    assert as_sent(picture(colour=(0, 0, 0, 0), mode="RGBA")).getpixel((0, 0)) == (255, 255, 255)


def test_an_animation_gives_its_first_frame_and_says_so():
    prepared = prepare_image(
        picture(kind="GIF", save_all=True, append_images=[Image.new("RGB", (40, 30), "blue")]), "a"
    )
    assert (
        decode_image(prepared.image.base64).getpixel((0, 0)) == (255, 0, 0)
        and "first frame" in prepared.description
    )


def png_claiming_size(side):
    data = picture()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"just words", "not an image"),
        (b"", "is empty"),
        (b"<svg xmlns='x'/>", "is an SVG"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (picture((300, 300))[:-200], "damaged"),
        (png_claiming_size(9_200), "million pixels"),
        (png_claiming_size(11_000), "million pixels"),
        (png_claiming_size(60_000), "million pixels"),
    ],
    ids=range(9),
)
def test_an_unusable_image_is_refused_with_the_reason(data, words):
    with pytest.raises(ToolError, match=words):
        prepare_image(data, "a.png")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO", "QOI"])
def test_a_corrupted_file_is_read_or_refused_and_never_crashes(kind):
    rng, outcomes = random.Random(kind), set()
    for _ in range(30):
        data = bytearray(picture((32, 32), kind=kind))
        data[rng.randrange(30, len(data))] = rng.randrange(256)
        try:
            outcomes.add(prepare_image(bytes(data[: rng.choice([None, rng.randrange(len(data))])]), "a").size)
        except ToolError:
            outcomes.add("refused")
    assert "refused" in outcomes


@pytest.mark.parametrize("api", APIS)
@pytest.mark.no_verify
async def test_the_vision_seat_answers_and_the_worker_gets_only_words(world, api):
    world.connect(api)
    if api == "chat":
        world.routes(pins={"vision": "local:eyes"})
    (world.workspace / "a.png").write_bytes(picture((3000, 1500)))
    world.vendor.script(look(question="Which colour?"), Say("Red."), Say("It is red."))
    events = await world.turn()
    first, asked, last = world.vendor.requests
    assert [image.size for image in pictures_in(asked)] == [
        (2000, 1000)
    ] and "Which colour?" in asked.all_text
    assert asked.model != first.model and not asked.tool_names and not pictures_in(last)
    assert last.results == ["a.png (3000x1500, scaled to 2000x1000):\nRed."]
    assert [call["seat"] for call in events.of("call_ended")] == ["reason", "vision", "reason"]
    assert events.end["calls"] == 3


async def test_none_of_these_tools_is_offered_without_its_seat(world):
    world.connect().vendor.script(Say("Hello."))
    await world.turn()
    offered = set(world.vendor.requests[0].tool_names)
    assert "read_file" in offered and not offered & {
        "view_image",
        "web_search",
        "complete_code",
        "predict_edit",
    }


async def test_the_workers_model_is_used_when_no_listed_model_has_vision(world):
    (world.workspace / "a.png").write_bytes(picture())
    world.connect("gemini").vendor.models = ["fake-model"]
    world.vendor.script(Say("Hello."), look(), Say("Red."), Say("It is red."))
    async with world.session() as session:
        await session.run("Hello.", lambda event: None)
        await session.run("a.png", lambda event: None)
    assert world.vendor.requests[-1].results == ["a.png (40x30):\nRed."]


async def test_a_failing_seat_fails_the_call_and_not_the_turn(world):
    (world.workspace / "a.png").write_bytes(picture())
    world.connect("anthropic").vendor.script(look(), Fail(400, "Could not process image"), Say("No luck."))
    events = await world.turn()
    assert (
        "The vision seat failed" in (text := events.of("tool_result")[0]["text"]) and "process image" in text
    )
    assert events.end["status"] == "answered"


@pytest.mark.no_verify
async def test_a_spent_budget_still_ends_the_turn(world):
    (world.workspace / "a.png").write_bytes(picture())
    world.connect("anthropic").vendor.script(Say(calls=[Call("list_files")]), look(), Say("Out of calls."))
    events = await world.turn(max_calls=3)
    assert "--max-calls" in events.of("tool_result")[1]["text"]
    assert (events.end["status"], events.end["text"]) == ("over_budget", "Out of calls.")


async def test_a_path_that_is_out_of_bounds_or_missing_costs_no_call(world):
    (world.workspace.parent / "out.png").write_bytes(picture())
    (world.workspace / "a.png").write_bytes(picture())
    calls = [Call("view_image", {"path": path}) for path in ("../out.png", "b.png", "#1", ".")]
    world.connect("anthropic").vendor.script(
        Say(calls=[*calls, Call("read_file", {"path": "a.png"})]), Say("No.")
    )
    await world.turn()
    expected = [
        "outside the workspace",
        "Did you mean a.png",
        "not an attached image",
        "folder",
        "Use view_image",
    ]
    assert all(words in text for words, text in zip(expected, world.vendor.requests[1].results, strict=True))
