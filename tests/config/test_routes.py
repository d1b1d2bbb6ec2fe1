"""Reading and writing routes.json."""

import pytest

from otto.config.routes import EndpointConfig, Routes, load_routes, save_routes
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef

TEXT = """{
  "version": 1,
  "Endpoints": {"Box": {"BASE_URL": "127.0.0.1:8080/v1/", "api": "Responses", "context_window": 4096},
                "bare": {"label": "a \\"{label}\\": é", "api": null}},
  "pins": {"Reason": ["BOX:Big:q4", "anthropic:x"], "evaluate": "bare:small"}
}
"""
ROUTES = Routes(
    {
        "box": EndpointConfig("http://127.0.0.1:8080/v1", "responses", 4096),
        "bare": EndpointConfig(label='a "{label}": é'),
    },
    {
        "reason": (ModelRef("box", "Big:q4"), ModelRef("anthropic", "x")),
        "evaluate": (ModelRef("bare", "small"),),
    },
)


def test_the_file_reads_the_same_however_it_was_saved(home, as_saved):
    home.routes_file.write_bytes(as_saved(TEXT))
    assert load_routes(home) == ROUTES


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "{}"])
def test_an_empty_file_has_no_routes(home, text):
    home.routes_file.write_bytes(text.encode())
    assert load_routes(home) == Routes()


def test_saved_routes_load_again(home):
    save_routes(home, ROUTES)
    assert load_routes(home) == ROUTES


def test_routes_that_would_not_load_are_not_saved(home):
    with pytest.raises(ConfigError, match="can't name an endpoint"):
        save_routes(home, Routes({"a:b": EndpointConfig()}))
    assert not home.routes_file.exists()


def test_a_file_cut_anywhere_is_named_with_its_last_line_and_never_overwritten(home):
    for end in range(1, len(TEXT) - 1):
        cut = TEXT[:end]
        home.routes_file.write_bytes(cut.encode())
        with pytest.raises(ConfigError, match=rf"routes\.json, line {len(cut.rstrip().splitlines())}: "):
            save_routes(home, ROUTES)
        assert home.routes_file.read_bytes() == cut.encode()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"future": 1,\n"version": 2}', "Upgrade Otto"),
        ('{\n"version": "1"}', "whole number"),
        ('{\n"pin": {}}', "Did you mean `pins`"),
        ('{\n"pins": []}', "must hold an object"),
        ('{"pins": {\n"summarise": "a:b"}}', "Did you mean `summarize`"),
        ('{"pins": {\n"reason": "gpt"}}', "ENDPOINT:MODEL"),
        ('{"pins": {\n"reason": []}}', "Remove it to unpin"),
        ('{"pins": {\n"reason": [{"a": 1}, {"a": 2}]}}', "a list of them"),
        ('{"pins": {"reason": "a:b",\n"REASON": "a:c"}}', "set twice, here and on line 1"),
        ('{"pins": {\n"reason": "a:b",}}', "not after the last"),
        ('{"endpoints": {"a": {"api": "chat"}, "b": {\n"api": "antropic"}}}', "Did you mean `anthropic`"),
        ('{"endpoints": {"a": {\n"baseUrl": "x"}}}', "Did you mean `base_url`"),
        ('{"endpoints": {"a": {\n"base_url": "ftp://x"}}}', "http://"),
        ('{"endpoints": {"a": {\n"base_url": 8080}}}', "must be text"),
        ('{"endpoints": {"a": {\n"api_key": "x"}}}', ".env"),
        ('{"endpoints": {"a": {\n"context_window": true}}}', "whole number"),
        ('{"endpoints": {\n"a": "http://x"}}', '{"base_url"'),
    ],
)
def test_a_mistake_is_named_with_its_line(home, text, says):
    home.routes_file.write_text(text)
    with pytest.raises(ConfigError) as caught:
        load_routes(home)
    assert str(caught.value).startswith(f"{home.routes_file}, line 2: ")
    assert says in str(caught.value)


@pytest.mark.parametrize("text", ["[" * 100_000, "9" * 10_000, "[]", "null"], ids=len)
def test_json_that_is_no_object_is_refused(home, text):
    home.routes_file.write_text(text)
    with pytest.raises(ConfigError, match="line 1"):
        load_routes(home)
