"""Searching the text of stored sessions."""

from contextlib import closing
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.sessions.helpers import add_turn, open_store, save_session, search_session_ids


def test_a_word_is_found_at_every_letter_as_it_is_typed(store):
    session = save_session(store, "x", "The generalizations keep running in Café parser.py")
    for word in ("generalizations", "RUNNING", "cafe", "café", "parser.py"):
        for length in range(1, len(word) + 1):
            assert search_session_ids(store, word[:length]) == [session], word[:length]
    assert search_session_ids(store, "runs") == [session]
    assert (
        search_session_ids(store, "genera keep")
        == search_session_ids(store, "keep.py")
        == search_session_ids(store, "unning")
        == []
    )


def test_the_words_may_be_anywhere_in_a_session_or_its_title(store):
    session = save_session(store, "the gateway", "It listens on 8443.")
    save_session(store, "the gateway", "It is down.")
    store.rename(session, "Networking")
    (result,) = store.search("8443 gateway netw", None)
    assert result.session.id == session and result.hit.match in ("8443", "gateway")
    assert store.search("networking", None)[0].hit is None


def test_a_hit_is_one_printable_line_around_the_word(store):
    save_session(store, "x", "filler " * 300 + "the\n\x1b[2J[/bold] needle\rhere " + "more " * 300)
    hit = store.search("needle", None)[0].hit
    assert hit.before.endswith("the [/bold] ") and hit.match == "needle" and hit.after.startswith(" here")
    assert len(hit.before + hit.after) < 250


def test_unspaced_scripts_are_found_inside_a_sentence(store):
    session = save_session(store, "x", "今日は漢字を書く")
    assert (search_session_ids(store, "漢字"), search_session_ids(store, "字漢")) == ([session], [])
    assert store.search("漢字", None)[0].hit.match == "漢字"


def test_a_fork_is_found_by_what_it_shares_and_not_by_what_came_after(store):
    with closing(store.create()) as log, closing(store.create()) as neighbour:
        add_turn(log, "x", "shared")
        fork = store.fork(log.id)
        add_turn(neighbour, "x", "between")
        add_turn(log, "x", "later")
    assert (set(search_session_ids(store, "shared")), search_session_ids(store, "later")) == (
        {log.id, fork},
        [log.id],
    )
    assert search_session_ids(store, "between") == [neighbour.id]


def test_results_are_paged_in_the_order_of_the_list_however_rare_the_word(store):
    for number in range(150):
        save_session(store, "x", "rare" if number % 70 == 0 else "usual", workspace=f"/{number % 3}")
    listed = [session.id for session in store.recent(Path("/0"))]
    for word, count in (("rar", 3), ("usual", 147)):
        pages = [r.session.id for at in range(0, 150, 50) for r in store.search(word, Path("/0"), 50, at)]
        assert len(pages) == count and pages == [session for session in listed if session in pages]


def test_a_search_sees_what_another_process_has_written_since_the_last(store, tmp_path):
    assert search_session_ids(store, "news") == []
    with open_store(tmp_path) as other:
        session = save_session(other, "x", "news")
    assert search_session_ids(store, "news") == [session]


def test_a_query_is_never_read_as_search_syntax(store):
    session = save_session(store, "x", "cats AND dogs NEAR col: 5*")
    save_session(store, "y", "cats")
    for text in ("cats AND", '"dogs', "NEAR(", "col:", "5*", "-dogs ^cats", "dogs ("):
        assert search_session_ids(store, text) == [session], text
    assert search_session_ids(store, "cats OR birds") == search_session_ids(store, "*") == []

    @given(st.text(st.sampled_from("\"'*^:(){}+-_%\\\0\ud800\u0301漢½İ ad") | st.characters(), max_size=8))
    def never_widens(text):
        assert set(search_session_ids(store, f"dogs {text}")) <= {session}

    never_widens()
