"""Requests for embeddings, and the checks on the vectors that come back."""

import json

import pytest

from otto.core.errors import ConfigError, Fault, ProviderError
from otto.providers.embeddings import BATCH_SIZE
from tests.providers.helpers import KEY
from tests.support.vendor import Fail, Raw


def answer_with(harness, body):
    harness.vendor.embed = lambda request: Raw(json.dumps(body), content_type="application/json")


@pytest.mark.parametrize("api", ["responses", "gemini", "chat"])
async def test_a_full_batch_gets_a_vector_for_each_text(harness, api):
    harness.vendor.key = KEY
    texts = [f"text {number}" for number in range(BATCH_SIZE)]
    vectors, _ = await harness.embeddings(api).embed("small", texts, False)
    assert vectors == list(map(harness.vendor.vector, texts))


async def test_plain_numbers_out_of_order_are_put_in_order(harness):
    answer_with(harness, {"data": [{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]})
    vectors, _ = await harness.embeddings("chat").embed("small", ["a", "b"], False)
    assert vectors == [[1, 0], [0, 1]]


@pytest.mark.parametrize("sent", [None, [], "?", "AAA=", ["1"], [[1.0]], [float("nan")], [10**400], {"a": 1}])
async def test_what_is_not_a_vector_is_refused(harness, sent):
    answer_with(harness, {"data": [{"embedding": sent}]})
    with pytest.raises(ProviderError, match="not a list of embeddings"):
        await harness.embeddings("chat").embed("small", ["a"], False)


async def test_too_few_vectors_are_refused(harness):
    answer_with(harness, {"data": [{"embedding": [1]}]})
    with pytest.raises(ProviderError, match="1 embeddings for 2 texts"):
        await harness.embeddings("chat").embed("small", ["a", "b"], False)


@pytest.mark.parametrize("api", ["responses", "gemini"])
async def test_a_refusal_that_quotes_the_key_is_masked(harness, api):
    harness.vendor.embed = lambda request: Fail(401, f"Incorrect API key provided: {KEY}")
    with pytest.raises(ProviderError) as raised:
        await harness.embeddings(api).embed("small", ["a"], False)
    assert raised.value.fault is Fault.AUTH
    assert KEY not in str(raised.value)


def test_asking_anthropic_for_embeddings_is_a_config_error(harness):
    with pytest.raises(ConfigError, match="has no embeddings"):
        harness.embeddings("anthropic")


@pytest.mark.parametrize(
    ("model", "is_query", "text", "task"),
    [
        ("gemini-embedding-001", True, "a", "RETRIEVAL_QUERY"),
        ("gemini-embedding-001", False, "a", "RETRIEVAL_DOCUMENT"),
        ("gemini-embedding-2", True, "task: search result | query: a", None),
        ("models/gemini-embedding-2", False, "title: none | text: a", None),
    ],
)
async def test_each_gemini_model_gets_the_task_type_in_the_form_that_it_takes(
    harness, model, is_query, text, task
):
    await harness.embeddings("gemini").embed(model, ["a"], is_query)
    (sent,) = harness.vendor.embeddings[-1].json["requests"]
    assert (sent["content"]["parts"], sent.get("taskType")) == ([{"text": text}], task)
