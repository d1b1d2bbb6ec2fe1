"""Reading, editing and searching files that are not in UTF-8."""

import os
import random

import pytest

from otto.core.errors import ToolError
from tests.support import needs
from tests.support.vendor import Say

JAPANESE = "# これは都市の一覧です。\nname = '東京'\n"
GERMAN = "# Größe der Straße für Bäume\nname = 'Müller';\n"
TEXTS = {
    "shift_jis": (JAPANESE, "大阪"),
    "euc_jp": (JAPANESE, "大阪"),
    "iso2022_jp": (JAPANESE, "大阪"),
    "gbk": ("# 这是一个城市的列表文件\nname = '北京'\n", "上海"),
    "euc_kr": ("# 도시 목록을 담은 설정 파일입니다\nname = '서울'\n", "부산"),
    "latin-1": (GERMAN, "Köln"),
    "cp1251": ("# Это список городов для отчёта\nname = 'Москва'\n", "Тверь"),
    "utf-16": (GERMAN, "大阪 😀"),
    "utf-16-le": (GERMAN, "大阪"),
    "utf-16-be": (GERMAN, "大阪"),
    "utf-32": (GERMAN, "大阪"),
}
each_encoding = pytest.mark.parametrize("encoding", TEXTS)


@pytest.fixture(params=["rg", "fallback"])
def searcher(request, tool_rig, tmp_path):
    needs.program("rg")
    if request.param == "fallback":
        tool_rig.executor = type(tool_rig.executor)({**os.environ, "PATH": str(tmp_path)})
        tool_rig.tools["search_files"].executor = tool_rig.executor
    return tool_rig


@each_encoding
async def test_a_file_is_read_edited_diffed_and_replaced_in_its_own_encoding(tool_rig, encoding):
    text, word = TEXTS[encoding]
    tool_rig.put({"f": text.replace("\n", "\r\n").encode(encoding)})
    first, second = text.splitlines()
    assert (await tool_rig.run("read_file", path="f")).text.startswith(
        f"1\t{first}\n2\t{second}\n[Encoding: "
    )
    output = await tool_rig.run("edit_file", path="f", old=second, new=f"{second}\n{word}")
    assert tool_rig.get("f") == f"{text}{word}\n".replace("\n", "\r\n").encode(encoding)
    assert output.summary == "+1 −0" and f" {second}\r\n+{word}" in output.diff
    await tool_rig.run("write_file", path="f", content=f"{word}\n{text}")
    assert tool_rig.get("f") == f"{word}\n{text}".replace("\n", "\r\n").encode(encoding)


@pytest.mark.slow
async def test_a_search_finds_text_in_every_encoding(searcher):
    searcher.put(
        {encoding: text.encode(encoding) for encoding, (text, _) in TEXTS.items()} | {"bin": b"name\0"}
    )
    found = (await searcher.run("search_files", pattern="^name = '.*';?$")).text.split("\n")
    assert found == [f"{encoding}:2:{TEXTS[encoding][0].splitlines()[1]}" for encoding in sorted(TEXTS)]
    assert (await searcher.run("search_files", pattern="東京")).summary == "3 lines in 3 files"
    one = await searcher.run("search_files", pattern="MÜLLER", path="latin-1", ignore_case=True)
    assert one.text == "latin-1:2:name = 'Müller';"


async def test_a_search_does_not_match_the_second_byte_of_a_character(searcher):
    searcher.put({"f": "これは表示のテストです\n".encode("shift_jis")})
    assert (await searcher.run("search_files", pattern=r"\\")).summary == "no matches"


async def test_a_ripgrep_only_pattern_warns_about_encodings_it_may_miss(tool_rig):
    needs.program("rg")
    tool_rig.put({"f": GERMAN.encode("latin-1")})
    assert (
        "only ASCII was matched in 1 file" in (await tool_rig.run("search_files", pattern=r"M\p{L}ller")).text
    )


@pytest.mark.parametrize(
    ("before", "new", "message"),
    [
        (GERMAN.encode("latin-1"), "大阪", "has no '大'"),
        (JAPANESE.encode("shift_jis"), "😀", "has no"),
        (TEXTS["gbk"][0].encode("gbk"), "😀", "may be in"),
        (b"name = '\xa3'\n", "ñ", "may be in"),
        ("name é\n".encode() + b"M\xfcller\n", "ö", "may be in"),
        (GERMAN.encode("utf-16") + b"x", "x", "damaged"),
    ],
)
async def test_an_edit_that_needs_a_guess_or_a_conversion_is_refused(tool_rig, before, new, message):
    tool_rig.put({"f": before})
    with pytest.raises(ToolError, match=message):
        await tool_rig.run("edit_file", path="f", old="name", new=new)
    assert tool_rig.get("f") == before


@pytest.mark.parametrize("head", ["", "# coding: shift_jis\n"])
async def test_a_backslash_in_shift_jis_is_a_backslash(tool_rig, head):
    text = head + JAPANESE * 50 + "a\\b\n"
    tool_rig.put({"f": text.encode("cp932")})
    await tool_rig.run("edit_file", path="f", old="a\\b", new="~\\a\\b")
    assert tool_rig.get("f") == text.replace("a\\b", "~\\a\\b").encode("cp932")


async def test_a_doubtful_encoding_does_not_stop_an_edit_in_ascii(tool_rig):
    tool_rig.put({"f": b"name = '\xa3'\n"})
    await tool_rig.run("edit_file", path="f", old="name", new="price")
    assert tool_rig.get("f") == b"price = '\xa3'\n"


async def test_a_character_with_two_spellings_keeps_the_one_that_it_has(tool_rig):
    before = JAPANESE.encode("cp932") + b"a \xfa\x40\nb \xee\xef\n"
    tool_rig.put({"f": before})
    await tool_rig.run("edit_file", path="f", old="a ⅰ", new="大阪 ⅰ")
    assert tool_rig.get("f") == before.replace(b"a \xfa", "大阪 ".encode("cp932") + b"\xfa")


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("# -*- coding: latin-1 -*-\n", "latin-1"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>\n', "latin-1"),
        ("page = '<meta charset=\"iso-8859-1\">'\n", "utf-8"),
    ],
)
async def test_a_file_of_plain_ascii_is_in_the_encoding_that_it_declares(tool_rig, head, encoding):
    tool_rig.put({"f": head + "name\n"})
    await tool_rig.run("edit_file", path="f", old="name", new="Köln")
    assert tool_rig.get("f") == f"{head}Köln\n".encode(encoding)


async def test_an_encoding_is_detected_from_text_deep_in_a_large_file(tool_rig):
    tool_rig.put({"f": ("x = 1\n" * 300_000 + JAPANESE).encode("shift_jis")})
    assert "name = '東京'" in (await tool_rig.run("read_file", path="f", start_line=300_002)).text


async def test_random_edits_leave_a_file_in_its_one_encoding_or_untouched(tool_rig):
    rng, made = random.Random(14), 0
    for _ in range(60):
        encoding = rng.choice(list(TEXTS))
        before = TEXTS[encoding][0].encode(encoding)
        word = rng.choice(list(TEXTS.values()))[1]
        tool_rig.put({"f": before})
        try:
            await tool_rig.run("edit_file", path="f", old="name", new=word)
        except ToolError:
            assert tool_rig.get("f") == before
        else:
            made += 1
            assert tool_rig.get("f").decode(encoding) == TEXTS[encoding][0].replace("name", word)
    assert made > 20


async def test_an_attachment_is_sent_as_text(world):
    (world.workspace / "a.csv").write_bytes(JAPANESE.encode("shift_jis"))
    (world.workspace / "b.ps1").write_bytes(GERMAN.encode("utf-16"))
    world.connect().vendor.script(Say("Done."))
    await world.turn("see @a.csv and @b.ps1", permissions="auto")
    assert "東京" in world.vendor.requests[0].all_text and "Müller" in world.vendor.requests[0].all_text
