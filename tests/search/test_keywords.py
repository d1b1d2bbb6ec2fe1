"""The scoring that lessons, document sources and MCP tool search share."""

from hypothesis import given
from hypothesis import strategies as st

from otto.search.keywords import score_matches

MATCHES = st.lists(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from([0.25, 1, 3])), max_size=8)


def test_a_rare_word_outweighs_two_common_ones():
    scores = score_matches([{"rare": 1}, *[{"file": 1, "read": 1}] * 6])
    assert scores[0] > max(scores[1:])


@given(MATCHES)
def test_exactly_the_texts_that_match_score_above_zero(matches):
    assert [score > 0 for score in score_matches(matches)] == [bool(words) for words in matches]


@given(MATCHES)
def test_the_order_of_texts_and_words_changes_no_score(matches):
    backwards = [dict(reversed(words.items())) for words in reversed(matches)]
    assert score_matches(backwards) == score_matches(matches)[::-1]
