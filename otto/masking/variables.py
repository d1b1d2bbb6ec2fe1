"""Finds the secrets in variables, whether they come from the environment or from a file such as `.env`."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from otto.masking.finding import find_by_shape
from otto.masking.known_secrets import MIN_SECRET_CHARS, KnownSecrets
from otto.masking.passwords import url_credentials
from otto.masking.private_keys import find_key_lines
from otto.masking.scanned_text import ScannedText
from otto.masking.secret_names import is_certain_secret_name, is_named_secret, is_public_name, is_secret_name
from otto.masking.word_heuristics import (
    has_random_part,
    is_common_name,
    is_made_of_words,
    is_path,
    is_placeholder,
    is_stand_in_for,
    is_word,
    looks_random,
)

_NESTED_SETTING = r"""(?<![\w.-])([\w.-]{2,64}+)["']? ?[=:] ?(?=["'{]?([^\s;&"',}]{1,512}))"""
_GO_DATABASE_ADDRESS = r"([^\s:/@]{1,128}):(\S{1,256})@(?:tcp|unix)\("
# People paste a password into a URL unescaped, with "/", "#" or "@" in it.
_WHOLE_URL = r"[\w+:.-]{2,40}://([^\s:/@]{0,128}):(?!\d{1,5}[/?#,;])(\S{1,256})@[\w\[][^\s@]*"
# If the "password" has one of these in it, the match has run past the URL's host.
_PAST_THE_HOST = r"@(?:localhost|[\w-]+\.[\w.-]+)[/:]|@[\w-]+:\d+/|\?\w+="
# In a connection string a password goes on to the semicolon, through any spaces and commas.
_CONNECTION_PASSWORD = (
    r"(?i)(?:^|;) ?(password|pwd) ?= ?"
    r"""(?:"([^"]{1,256}+)"|'([^']{1,256}+)'|\{([^}]{1,256}+)\}|([^;]{1,256}))"""
)
_MIN_NUMBER_DIGITS = 8


class _VariableSecrets(NamedTuple):
    """What is secret in one variable."""

    # Whether the variable's name says that its whole value is a secret.
    is_named_secret: bool
    # The secrets inside the value, each with the name or user that stands before it.
    inside: frozenset[tuple[str, str]]
    key_lines: tuple[str, ...]


def holds_credential(name: str, value: str) -> bool:
    """Whether this variable should be hidden from commands. Its value may still be too ordinary to mask."""
    secrets = _examine_variable(name, value)
    return secrets.is_named_secret or bool(secrets.inside)


def is_distinctive(value: str) -> bool:
    """Whether `value` can be masked wherever it shows, without garbling ordinary text."""
    if len(value) < MIN_SECRET_CHARS or is_word(value) or is_common_name(value) or is_placeholder(value):
        return False
    return not value.isdigit() or (len(value) >= _MIN_NUMBER_DIGITS and value not in "01234567890")


def secrets_in_variables(
    variables: Iterable[tuple[str, str]], *, in_env_file: bool = False, names_in_code: Collection[str] = ()
) -> KnownSecrets:
    """The secrets in these pairs of a name and a value.

    An env file holds mostly secrets, so with `in_env_file` a random value counts under any name. A value that
    is also one of `names_in_code` is masked only after its own name.
    """
    candidates: set[tuple[str, str]] = set()
    # The values that are also used for something that is not secret, such as a user's name.
    harmless: set[str] = set()
    # The candidates that look like a name in code, as in COOKIE_KEY=session_id.
    like_code: set[tuple[str, str]] = set()
    key_lines: list[str] = []
    for name, value in variables:
        secrets = _examine_variable(name, value)
        key_lines += secrets.key_lines
        is_secret = secrets.is_named_secret or (in_env_file and _is_random_token(name, value))
        if is_secret and not secrets.key_lines and not value.startswith('{"'):
            candidates |= {(name, part) for part in _maskable_parts(value)}
            if (is_made_of_words(value) and not is_certain_secret_name(name)) or is_stand_in_for(name, value):
                like_code.add((name, value))
        elif not secrets.inside:
            harmless.add(value)
        # A password may also be the database's name, as in postgres://shop:my_shop@db/my_shop.
        harmless |= {part for _, part in secrets.inside if f"/{part}" in value and is_made_of_words(part)}
        candidates |= secrets.inside

    masked_anywhere = set()
    labelled = set()
    for label, value in candidates:
        # Masking a password that is also the name of the user or the database would garble ordinary text.
        is_name = value in harmless or value in names_in_code
        is_ordinary = (label, value) in like_code or (is_name and not has_random_part(value, 8))
        if is_distinctive(value) and not is_ordinary:
            masked_anywhere.add(value)
        if label and value != label and value not in harmless and not is_placeholder(value):
            labelled.add((label, value))
    return KnownSecrets.from_values(masked_anywhere, labelled, key_lines)


@lru_cache(maxsize=1024)
def _examine_variable(name: str, value: str) -> _VariableSecrets:
    """The secrets in one variable. This is cached, because the environment is read before each turn."""
    return _VariableSecrets(
        is_named_secret=is_named_secret(name, value),
        inside=frozenset(_secrets_inside(name, value)),
        key_lines=tuple(value[start:end] for start, end in find_key_lines(ScannedText(value))),
    )


def _secrets_inside(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The parts of a value that are secrets, each with the name or user that stands before it."""
    if len(value) < MIN_SECRET_CHARS:
        return
    for start, end in find_by_shape(ScannedText(value)):
        yield "", value[start:end]
    yield from _secrets_in_url(name, value)
    yield from _secrets_in_nested_settings(value)
    # Bundler names the variable after the server, and its value is `user:password`.
    is_for_bundler = name.startswith("BUNDLE_") and "__" in name
    if is_for_bundler and (pair := re.fullmatch(r"([^\s:/]+):([^\s/]+)", value)):
        yield pair[1], pair[2]
    # A header that holds a key can have any name.
    if name.upper().endswith(("_HEADER", "_HEADERS")):
        yield from (("", part) for part in re.findall(r"[=:] ?([\w+/-]{20,})", value) if looks_random(part))
    if "(" in value and (address := re.match(_GO_DATABASE_ADDRESS, value)):
        yield address[1], address[2]


def _secrets_in_url(name: str, value: str) -> Iterator[tuple[str, str]]:
    for user, (start, end) in url_credentials(value):
        # A Redis URL has a password and no user, so what stands before the password is the two slashes.
        label = user or "//"
        yield label, value[start:end]
        yield label, unquote(value[start:end])
    url = re.fullmatch(_WHOLE_URL, value) if "@" in value else None
    if url and not re.search(_PAST_THE_HOST, url[2]):
        yield url[1], url[2]
    # The URL of a webhook or an RPC service has its secret in the path.
    if "://" in value and (is_secret_name(name) or re.search("HOOK|RPC", name.upper())):
        segments = value.partition("://")[2].split("/")[1:]
        yield from (("", segment) for segment in segments if len(segment) >= 20 and looks_random(segment))


def _secrets_in_nested_settings(value: str) -> Iterator[tuple[str, str]]:
    """The secrets in a value that itself has names and values, such as a connection string or JSON."""
    if ";" in value:
        # Only one of the groups matches, depending on how the password is quoted.
        for label, *groups in re.findall(_CONNECTION_PASSWORD, value):
            password = "".join(groups).strip()
            if is_named_secret(label, password) and not is_placeholder(password):
                yield label, password
    if "=" in value or '":' in value:
        for label, part in re.findall(_NESTED_SETTING, value):
            if is_named_secret(label, part) and not is_placeholder(part) and part[0] not in "$(-":
                yield label, part
                yield label, unquote(part)


def _is_random_token(name: str, value: str) -> bool:
    if not re.fullmatch(r"[\w+/=.~!@#$%^&*-]{20,}", value) or is_path(value) or is_public_name(name):
        return False
    is_host = re.search(r"\.[a-z]{2,10}$", value)
    return not is_host and has_random_part(re.sub("[+/]", "", value), 20)


def _maskable_parts(value: str) -> set[str]:
    """The parts of a secret that can show alone: its lines, the keys in a list, or what follows "Bearer"."""
    lines = {line.strip() for line in value.splitlines()}
    keys = {part for part in re.split(r"[\s,;:|]+", value) if len(part) >= 12 and looks_random(part)}
    scheme = re.fullmatch(r"(?i:bearer|basic|token) (\S+)", value)
    return {scheme[1]} if scheme else lines | keys
