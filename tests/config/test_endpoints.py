"""Building endpoints from vendors' keys, routes.json and the environment."""

import pytest

from otto.config.endpoints import endpoint_problems, require_endpoint, usable_endpoints
from otto.config.normalize import clean_url
from otto.config.routes import EndpointConfig, Routes, load_routes
from otto.core.errors import ConfigError
from otto.core.models import Endpoint

URL = "http://127.0.0.1:1"


def test_vendors_with_a_key_come_before_custom_endpoints_with_a_url():
    routes = Routes({"my-box": EndpointConfig(URL, context_window=9), "unset": EndpointConfig()})
    env = {"GOOGLE_API_KEY": "g", "ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": " ", "MY_BOX_API_KEY": '"k"'}
    found = usable_endpoints(routes, env)
    assert list(found) == ["anthropic", "gemini", "my-box"]
    assert found["my-box"] == Endpoint("my-box", "chat", URL, "k", "MY_BOX_API_KEY", 9)
    assert found["gemini"].key_variable == "GOOGLE_API_KEY"


def test_the_gemini_key_beats_the_google_key():
    assert require_endpoint("gemini", Routes(), {"GOOGLE_API_KEY": "g", "GEMINI_API_KEY": "m"}).key == "m"


def test_an_endpoint_with_only_a_label_takes_its_url_from_the_environment(home):
    home.routes_file.write_text(
        '{"version": 1, "pins": {"plan": "desk:m"}, "endpoints": {"desk": {"label": "desk"}}}'
    )
    assert usable_endpoints(load_routes(home), {"DESK_BASE_URL": URL})["desk"].base_url == URL


def test_routes_override_a_vendor_and_the_environment_overrides_both():
    routes = Routes({"openai": EndpointConfig(f"{URL}/a", "chat")})
    assert require_endpoint("openai", routes, {}) == Endpoint(
        "openai", "chat", f"{URL}/a", None, "OPENAI_API_KEY"
    )
    assert require_endpoint("openai", routes, {"OPENAI_BASE_URL": URL}).base_url == URL


@pytest.mark.parametrize(
    ("name", "given", "used"),
    [
        ("inception", "", "/v1"),
        ("inception", "/v1/", "/v1"),
        ("anthropic", "/v1", ""),
        ("gemini", "/v1beta", ""),
        ("openai", "/v1", "/v1"),
        ("unlisted", "/v1", "/v1"),
    ],
)
def test_a_url_alone_is_enough_and_gets_the_version_its_adapter_expects(name, given, used):
    endpoint = require_endpoint(name, Routes(), {f"{name.upper()}_BASE_URL": URL + given})
    assert (endpoint.base_url, endpoint.key) == (URL + used, None)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("gemini", "Set GEMINI_API_KEY or GOOGLE_API_KEY"),
        ("anthropic", "Set ANTHROPIC_API_KEY"),
        ("my-box", "has no URL: set MY_BOX_BASE_URL"),
        ("opnai", "Did you mean `openai`.*OPNAI_BASE_URL"),
    ],
)
def test_a_missing_endpoint_says_what_to_set(name, says):
    env = {"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}
    with pytest.raises(ConfigError, match=says):
        require_endpoint(name, Routes({"my-box": EndpointConfig()}), env)


@pytest.mark.parametrize("broken", [{"OPENAI_BASE_URL": "nowhere"}, {"OPENAI_API_KEY": "a b"}])
def test_a_broken_endpoint_stops_only_itself(broken):
    env = {"OPENAI_API_KEY": "o", "GEMINI_API_KEY": "g"} | broken
    assert list(usable_endpoints(Routes(), env)) == ["gemini"]
    with pytest.raises(ConfigError, match=f"^{next(iter(broken))}: ") as caught:
        require_endpoint("openai", Routes(), env)
    assert endpoint_problems(Routes(), env) == [str(caught.value)]


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (' "HTTPS://host/V1/" ', "https://host/V1"),
        ("localhost:11434", "http://localhost:11434"),
        ("[::1]:80/v1", "http://[::1]:80/v1"),
        ("http://host/v1/chat/completions", "http://host/v1"),
    ],
)
def test_a_pasted_url_is_tidied(text, url):
    assert clean_url(text) == url


@pytest.mark.parametrize(
    "text",
    ["", "hush", "ftp://hush", "http://", "http://hush:x", "hush:99999", "http://hush /", "http://[hush"]
    + [f"http://h{end}hush" for end in ("?key=", "#", "\n")],
)
def test_a_bad_url_is_refused_without_being_quoted(text):
    with pytest.raises(ConfigError, match="Write it like") as caught:
        clean_url(text)
    assert "hush" not in str(caught.value)
