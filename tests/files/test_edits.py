"""Applying a model's edit to a file's bytes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.core.errors import ToolError
from otto.files.edits import apply_edit, rewrite_content

BOM = b"\xef\xbb\xbf"
BODY = b"def f():\n    total = price * count  # net\n    log(total)\n    return total\n"

EDITS = {
    "crlf": (b"p\r\nq\r\n", "p\nq", "p\nz\nq", b"p\r\nz\r\nq\r\n"),
    "crlf quoted": (b"p\r\nq\r\n", "p\r\nq", "p\r\nz\r\nq", b"p\r\nz\r\nq\r\n"),
    "crlf within a line": (b"p\r\nq", "q", "q\nr", b"p\r\nq\r\nr"),
    "crlf from a line end": (b"p\r\nq\r\n", "\nq", "", b"p\r\n"),
    "mixed endings": (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nC\nd", b"a\r\nB\nC\r\nd\n"),
    "latin-1 elsewhere": (b"n=1\n# se\xf1or\n", "n=1", "n=2", b"n=2\n# se\xf1or\n"),
    "latin-1 quoted": (b"n=1\n# se\xf1or\n", "1\n# señor", "2\n# señor!", b"n=2\n# se\xf1or!\n"),
    "bom": (BOM + b"a \nb\n", "a\nb", "c\nb", BOM + b"c \nb\n"),
    "no final newline": (b"a\nb", "b\n", "c\n", b"a\nc"),
    "odd separators": (b"a\x0c\rb\xe2\x80\xa8\nc \nd", "c\nd", "c\ne", b"a\x0c\rb\xe2\x80\xa8\nc \ne"),
    "exact beats loose": (b"a \nb\na\nb\n", "a\nb", "c", b"a \nb\nc\n"),
    "trailing blanks": (b"a  \nb\t\nc\n", "a\nb\nc", "a\nB\nc", b"a  \nB\t\nc\n"),
    "delete lines": (b"a\n  b \nc\n", "  b\n", "", b"a\nc\n"),
    "makefile": (b"a:\n\tcc a.c\n", "    cc a.c", "    cc -O a.c", b"a:\n\tcc -O a.c\n"),
    "makefile grows": (
        b"a:\n\tcc\n",
        "a:\n  cc",
        "a:\n  cc\n  ld\n\nb:\n  as",
        b"a:\n\tcc\n\tld\n\nb:\n\tas\n",
    ),
    "deeper tabs": (b"{\n\tx\n}\n", "    x", "    if y {\n        x\n    }", b"{\n\tif y {\n\t\tx\n\t}\n}\n"),
    "shallower tabs": (b"\t\tx\n", "        x", "        x\n    y", b"\t\tx\n\ty\n"),
    "tabs to spaces": (b"a:\n  b\n", "\tb", "\tb:\n\t\tc", b"a:\n  b:\n    c\n"),
    "four to two": (b"a:\n  b\n", "a:\n    b", "a:\n    b:\n        c", b"a:\n  b:\n    c\n"),
    "dedented": (
        b"    if a:\n        b\n",
        "if a:\n    b",
        "if a:\n    c\nd",
        b"    if a:\n        c\n    d\n",
    ),
    "too few spaces": (
        b"        a\n        c\n",
        "    a",
        "    a\n    b",
        b"        a\n        b\n        c\n",
    ),
    "too few tabs": (b"\t\ta\r\n\t}\r\n", "\ta\n", "\ta\n\tb\n", b"\t\ta\r\n\t\tb\r\n\t}\r\n"),
    "deleted without indentation": (b"f:\n    a\n    c\n", "a\n", "", b"f:\n    c\n"),
    "several deleted without it": (b"  a\n  b\n  c\n", "a\n  b\n", "", b"  c\n"),
    "indented by the model": (b"    a\n", "a", "a\n    b", b"    a\n    b\n"),
    "cr": (b"a\rb\rc\r", "a\nb", "a\nx\nb", b"a\rx\rb\rc\r"),
    "cr quoted": (b"a\rb\r", "a\rb", "a\rb\nc", b"a\rb\rc\r"),
    "a cut number that stays": (b"vat = 0.195\n", "vat = 0.19", "tax = 0.19", b"tax = 0.195\n"),
    "a number before a full stop": (b"It is 30. 4 more\n", "30", "60", b"It is 60. 4 more\n"),
    "an address up to a dot": (b"192.168.1.7\n", "192.168.1.", "10.0.0.", b"10.0.0.7\n"),
    "another blank line": (b"a\n\nb\n", "a\n", "a\n\n", b"a\n\n\nb\n"),
    "another bracket": (b"f(g(x)\n", "(x", "(x)", b"f(g(x))\n"),
    "flattened": (b"a:\n  b\nc\n", "a:\nb\nc", "a:\nB\nc", b"a:\n  B\nc\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_changes_only_what_it_names(before, old, new, after):
    assert apply_edit(before, old, new).data == after


@pytest.mark.parametrize(
    ("before", "old", "message"),
    [
        (b"x\ny\nx\n", "x", "2 places, at lines 1, 3"),
        (b"aaa", "aa", "2 places"),
        (b"x \ny\nx  \ny\n", "x\ny", "trailing whitespace, at lines 1, 3"),
        (b"\tx\n\t\tx\n", "  x", "indentation, at lines 1, 2"),
        (b"{\nvalue = 10\n}\n{\nvalue = 11\n}\n", "{\nvalue = 12\n}", "not in the file"),
        (BODY, "def f():\n    total = price * count\n    log(total)\n    return total", "not in the file"),
        (BODY, "def f():\n    total = price * count  # net\n    return total", "not in the file"),
        (b"say('a  b')\n", "say('a b')", "not in the file"),
        (b"  total\n", "to tal", "not in the file"),
        ("\u00a0x \ny\n".encode(), " x\ny", "not in the file"),
        (b"x\n" * 50, "x", "more than 10"),
        (BODY, "def f():\n    launch(rockets)\n    return total", "not in the file"),
        (BODY, "log(totals)", "3\t    log\\(total\\)"),
        (b"colour\n", "color", "1\tcolour"),
        (b"", "x", "not in the file"),
        (b"a\n\nb\n", "  ", "not in the file"),
        (b"x", "", "empty"),
        (b"new", "new", "the same"),
    ],
)
def test_an_unclear_edit_is_refused_with_the_reason(before, old, message):
    with pytest.raises(ToolError, match=message):
        apply_edit(before, old, "new")


def test_an_edit_that_would_guess_at_undecodable_bytes_is_refused():
    with pytest.raises(ToolError, match="valid text"):
        apply_edit(BOM + b"\xf1 \xe9\n", "\ufffd \ufffd", "\ufffd")


@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        (b"retries = 1\n", "retries = 1", "retries = 10"),
        (b"def load():\n", "def load", "def load_all"),
        (b"def load():\n", "def load", "async def load"),
        (b"import os\r\n", "import os\n", "import os\nimport re\n"),
        (b"{\n\ta()\n}\n", "    a()", "    a()\n    b()"),
    ],
)
def test_an_edit_that_is_sent_twice_is_made_once(before, old, new):
    once = apply_edit(before, old, new).data
    with pytest.raises(ToolError, match="already reads as `new`"):
        apply_edit(once, old, new)


@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        (b"\ntimeout = 300\n", "timeout = 30", "timeout = 60"),
        (b"\nrate = 1.5\n", "rate = 1", "rate = 2"),
        (b"\nsize = 30_000\n", "size = 30", "size = None"),
        (b"\n0.25 seconds\n", "25 seconds", "5 seconds"),
        (b"a.port = 80\nb.port = 8000\n", "port = 80", "port = 443"),
    ],
)
def test_an_edit_never_changes_part_of_a_number(before, old, new):
    with pytest.raises(ToolError, match="part of a longer number, at line 2"):
        apply_edit(before, old, new, replace_all=True)


@pytest.mark.parametrize(
    ("before", "old", "how"),
    [
        ("user, username", "user", "as part of a longer word"),
        ("user, (user)", "user", ""),
        ("東京都", "東京", ""),
    ],
)
def test_a_change_to_part_of_a_word_is_pointed_out(before, old, how):
    assert apply_edit(before.encode(), old, "x", replace_all=True).match_note == how


def test_deleting_a_line_at_every_depth_leaves_the_next_lines_where_they_are():
    before = b"    log()\n    if x:\n        log()\n        go()\n"
    assert apply_edit(before, "    log()\n", "", replace_all=True).data == b"    if x:\n        go()\n"


def test_a_file_whose_lines_end_in_cr_keeps_that_when_it_is_rewritten():
    assert rewrite_content(b"a\rb\r", "a\nc\n") == b"a\rc\r"


def test_replace_all_indents_each_match_to_fit_its_place():
    edited = apply_edit(b"\tx\r\n  x\n", "    x", "    x\n    y", replace_all=True)
    assert (edited.data, edited.count) == (b"\tx\r\n\ty\r\n  x\n  y\n", 2)


@pytest.mark.slow
def test_exact_and_loose_matching_cope_with_a_large_repetitive_file():
    before = b"  }\r\n" * 50_000
    assert apply_edit(before, "}", "]", replace_all=True).data == before.replace(b"}", b"]")
    assert apply_edit(before, "\t}", "\t]", replace_all=True).data == before.replace(b"}", b"]")
    with pytest.raises(ToolError, match="not in the file"):
        apply_edit(before, "}\n" * 2000 + "x\n}", "y")


endings = st.sampled_from([b"\n", b"\r\n"])
tails = st.lists(st.sampled_from([b"a", b" b", b"\xf1", "é".encode(), b"\xe2\x82", b"\x0cz"]), max_size=3)


@st.composite
def files(draw):
    """A first line with a BOM or none, and distinct lines as (indent, text, trailing blanks, ending)."""
    lines = [
        (
            b"\t" * draw(st.integers(0, 3)),
            b"<%d>" % n + b"".join(draw(tails)),
            b" " * draw(st.integers(0, 2)),
            draw(endings),
        )
        for n in range(draw(st.integers(1, 8)))
    ]
    if draw(st.booleans()):
        lines[-1] = (*lines[-1][:3], b"")
    # So much UTF-8 makes the stray bytes stray, rather than a sign of another encoding.
    return draw(st.sampled_from([b"", BOM])) + "é".encode() * 60 + draw(endings), lines


def as_read(data):
    return "".join(
        "\ufffd" if "\udc80" <= c <= "\udcff" else c for c in data.decode(errors="surrogateescape")
    )


@given(files(), st.data(), st.sampled_from(["\t", "  ", "    "]))
def test_changing_one_line_of_a_loosely_quoted_block_keeps_every_other_byte(file, data, unit):
    bom, lines = file
    first, row, last = sorted(data.draw(st.tuples(*[st.integers(0, len(lines) - 1)] * 3)))
    lines[row] = (*lines[row][:2], b"", lines[row][3])
    before = bom + b"".join(map(b"".join, lines))
    old = "\n".join(unit * len(indent) + as_read(text) for indent, text, _, _ in lines[first : last + 1])
    after = apply_edit(before, old, old.replace(f"<{row}>", "<new>")).data
    assert after == before.replace(b"<%d>" % row, b"<new>")


noise = st.binary().map(lambda data: data.replace(b"\0", b""))


@given(noise, noise, st.text("xyé "))
def test_an_exact_edit_is_a_byte_replacement(head, tail, new):
    head = BOM + head
    assert apply_edit(head + b"<<old>>" + tail, "<<old>>", new).data == head + new.encode() + tail


@given(
    st.lists(st.sampled_from(["a = 1", "a = 2", "  a = 1", "b('x y')", "b('x  y')", ""]), max_size=9),
    st.data(),
)
def test_an_edit_never_matches_other_words_than_it_quotes(lines, data):
    quoted = data.draw(st.lists(st.sampled_from(["a = 1", "\ta = 2 ", "b('x y')"]), min_size=1, max_size=4))
    try:
        after = apply_edit("\n".join(lines).encode(), "\n".join(quoted), "NEW").data.decode()
    except ToolError:
        return
    restored = after.replace("NEW", "\n".join(quoted)).split("\n")
    assert [line.strip() for line in restored] == [line.strip() for line in lines]


@given(st.text("ab\n"), st.text("ab\n", min_size=1), st.text("abc\n"), endings)
def test_replace_all_agrees_with_str_replace_in_either_line_ending(text, old, new, ending):
    text, new = f"\n{text}{old}", new + "!"
    after = apply_edit(text.encode().replace(b"\n", ending), old, new, replace_all=True).data
    assert after == text.replace(old, new).encode().replace(b"\n", ending)


@given(st.text("ab \t\n"), st.text("ab \t\n"), st.text("ab \t\n"), st.booleans())
def test_any_edit_applies_or_is_refused(text, old, new, every):
    try:
        assert apply_edit(f"<\n{text}\n>".encode(), old, new, replace_all=every).data.startswith(b"<")
    except ToolError as refusal:
        assert "`old`" in str(refusal)


@given(files())
def test_writing_back_what_was_read_changes_nothing(file):
    bom, lines = file
    body = b"".join(map(b"".join, lines))
    assert (
        rewrite_content(bom + body, as_read(bom.removeprefix(BOM) + body).replace("\r\n", "\n")) == bom + body
    )
