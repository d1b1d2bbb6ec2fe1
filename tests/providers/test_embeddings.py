import json

import pytest

from otto.core.errors import ConfigError, Fault, ProviderError
from otto.providers.embeddings import BATCH_SIZE
from tests.providers.rig import KEY
from tests.support.vendor import Fail, Raw


def answer(rig, body):
    rig.vendor.embed = lambda seen: Raw(json.dumps(body), content_type="application/json")


@pytest.mark.parametrize("api", ["responses", "gemini", "chat"])
async def test_a_full_batch_gets_a_vector_for_each_text(rig, api):
    rig.vendor.key = KEY
    texts = [f"text {number}" for number in range(BATCH_SIZE)]
    vectors, _ = await rig.embeddings(api).embed("small", texts, False)
    assert vectors == list(map(rig.vendor.vector, texts))


async def test_plain_numbers_out_of_order_are_put_in_order(rig):
    answer(rig, {"data": [{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]})
    vectors, _ = await rig.embeddings("chat").embed("small", ["a", "b"], False)
    assert vectors == [[1, 0], [0, 1]]


@pytest.mark.parametrize("sent", [None, [], "?", "AAA=", ["1"], [[1.0]], [float("nan")], [10**400], {"a": 1}])
async def test_what_is_not_a_vector_is_refused(rig, sent):
    answer(rig, {"data": [{"embedding": sent}]})
    with pytest.raises(ProviderError, match="not a list of embeddings"):
        await rig.embeddings("chat").embed("small", ["a"], False)


async def test_too_few_vectors_are_refused(rig):
    answer(rig, {"data": [{"embedding": [1]}]})
    with pytest.raises(ProviderError, match="1 embeddings for 2 texts"):
        await rig.embeddings("chat").embed("small", ["a", "b"], False)


@pytest.mark.parametrize("api", ["responses", "gemini"])
async def test_a_refusal_that_quotes_the_key_is_masked(rig, api):
    rig.vendor.embed = lambda seen: Fail(401, f"Incorrect API key provided: {KEY}")
    with pytest.raises(ProviderError) as raised:
        await rig.embeddings(api).embed("small", ["a"], False)
    assert raised.value.fault is Fault.AUTH
    assert KEY not in str(raised.value)


def test_anthropic_is_said_to_have_no_embeddings(rig):
    with pytest.raises(ConfigError, match="has no embeddings"):
        rig.embeddings("anthropic")


@pytest.mark.parametrize(
    ("model", "is_query", "text", "task"),
    [
        ("gemini-embedding-001", True, "a", "RETRIEVAL_QUERY"),
        ("gemini-embedding-001", False, "a", "RETRIEVAL_DOCUMENT"),
        ("gemini-embedding-2", True, "task: search result | query: a", None),
        ("models/gemini-embedding-2", False, "title: none | text: a", None),
    ],
)
async def test_each_gemini_model_is_told_its_task_in_its_own_way(rig, model, is_query, text, task):
    await rig.embeddings("gemini").embed(model, ["a"], is_query)
    (sent,) = rig.vendor.embeddings[-1].json["requests"]
    assert (sent["content"]["parts"], sent.get("taskType")) == ([{"text": text}], task)
