"""Finding and reading skills, listing them in the system prompt, and loading one on request."""

import pytest

from otto.extensions.search_paths import SearchPaths
from otto.extensions.skills import LISTING_CHARS, load_skills
from tests.support.asking import attended, bash
from tests.support.vendor import Call, Say

SKILL = "---\nname: {name}\ndescription: {description}\n---\n\nBody of {name}.\n"


def write_file(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def write_skill(folder, name, description="Does a thing."):
    return write_file(folder / name / "SKILL.md", SKILL.format(name=name, description=description))


@pytest.fixture
def search_paths(world):
    return SearchPaths(world.home, world.home.parent, world.workspace)


async def test_only_names_and_descriptions_are_in_the_prompt_until_one_is_loaded(world, search_paths):
    folders = [world.home / "skills"]
    folders += [
        top / name / "skills"
        for top in (search_paths.user_home, world.workspace)
        for name in (".agents", ".claude")
    ]
    for number, folder in enumerate(folders):
        write_skill(folder, f"s{number}", f"Use for job {number}.")
    notes = write_file(world.home / "skills/s0/notes/more.md", "further notes")
    calls = [
        Call("load_skill", {"name": "S0"}),
        Call("read_file", {"path": str(notes)}),
        bash(f"cat '{notes}'"),
    ]
    await attended(world, [*calls, Call("load_skill", {"name": "s9"})], permissions="auto")
    first, last = world.vendor.requests[0], world.vendor.requests[-1]
    assert all(f"- s{number}: Use for job {number}." in first.system for number in range(5))
    assert "Body of" not in first.all_text
    assert "Body of s0." in last.results[0] and "notes/more.md" in last.results[0]
    assert "further notes" in last.results[1] and "further notes" in last.results[2]
    assert "no skill named 's9'" in last.results[3]


async def test_a_new_skill_arrives_as_a_note_and_a_broken_one_is_reported_once(world):
    write_skill(world.home / "skills", "first")
    write_file(world.home / "skills/bad/SKILL.md", "no front matter")
    world.connect().vendor.script(Say("One."), Say("Two."))
    first = await world.turn()
    write_skill(world.home / "skills", "second")
    second = await world.turn(resume="last")
    before, after = world.vendor.requests
    assert after.system == before.system and "- second: Does" in after.all_text
    assert "bad/SKILL.md was left out: it has no description" in first.of("notice")[0]["text"].replace(
        "\\", "/"
    )
    assert not second.of("notice")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\nname: pdf\r\ndescription: Use when: a PDF\r\n---\r\nBody\r\n",
        "\n\n---  \nName: PDF\nDescription: 'Use when: a PDF'\n---\n\n\nBody",
        "---\ndescription: >\n  Use when:\n  a PDF\nmetadata:\n  a: [1]\n---\nBody",
        "---\ndescription: Use when: a PDF\nargument-hint: [a] [b]\nallowed-tools:\n  - Read\n---\nBody",
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(world, search_paths, text):
    write_file(world.home / "skills/pdf/skill.md", text)
    [found] = load_skills(search_paths).found
    assert (found.name, found.description, found.body) == ("pdf", "Use when: a PDF", "Body")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: x\n", "never ends"),
        ("---\n- a\n---\n", "has no fields"),
        ("---\n{ a\n---\n", "not valid YAML"),
        ("---\n" + "[" * 5000 + "\n---\n", "not valid YAML"),
        ("---\nname: ../x\ndescription: d\n---\n", "its name must be"),
        ("---\ndescription: d\n---\n".encode("utf-16"), "not UTF-8"),
        pytest.param("x" * 300_000, "over the limit", id="large"),
    ],
)
def test_a_broken_skill_is_reported_and_the_others_still_load(world, search_paths, text, cause):
    write_file(world.home / "skills/bad/SKILL.md", text)
    write_skill(world.home / "skills", "good")
    skills = load_skills(search_paths)
    assert [skill.name for skill in skills.found] == ["good"] and cause in skills.warnings[0]


def test_the_nearer_skill_wins_and_a_workspaces_skill_cannot_link_outside_it(world, search_paths, tmp_path):
    write_skill(world.home / "skills", "same", "From home.")
    write_skill(world.workspace / ".claude/skills", "same", "From here.")
    (world.workspace / ".claude/skills/out").symlink_to(write_skill(tmp_path / "private", "out").parent)
    skills = load_skills(search_paths)
    assert [skill.description for skill in skills.found] == ["From here."]
    assert "links to somewhere outside" in skills.warnings[0]


def test_many_skills_make_a_bounded_listing(world, search_paths):
    for number in range(100):
        write_skill(world.home / "skills", f"s{number}", "word " * 200)
    listing = load_skills(search_paths).listing
    assert listing.count("\n") == 100 and len(listing) < LISTING_CHARS * 1.1
