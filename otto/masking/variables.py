"""The secrets in variables, whether they come from the environment or from a file such as `.env`."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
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

_SETTING = r"""(?<![\w.-])([\w.-]{2,64}+)["']? ?[=:] ?(?=["'{]?([^\s;&"',}]{1,512}))"""
_GO_DATABASE = r"([^\s:/@]{1,128}):(\S{1,256})@(?:tcp|unix)\("
# People paste a password into a URL unescaped, with "/", "#" or "@" in it.
_WHOLE_URL = r"[\w+:.-]{2,40}://([^\s:/@]{0,128}):(?!\d{1,5}[/?#,;])(\S{1,256})@[\w\[][^\s@]*"
_PAST_THE_HOST = r"@(?:localhost|[\w-]+\.[\w.-]+)[/:]|@[\w-]+:\d+/|\?\w+="
# In a connection string a password goes on to the semicolon, through any spaces and commas.
_CONNECTION_PASSWORD = (
    r"(?i)(?:^|;) ?(password|pwd) ?= ?"
    r"""(?:"([^"]{1,256}+)"|'([^']{1,256}+)'|\{([^}]{1,256}+)\}|([^;]{1,256}))"""
)
_SHORTEST_NUMBER = 8


def holds_credential(name: str, value: str) -> bool:
    """Whether a command should do without this variable. Its value may still be too ordinary to mask."""
    is_secret, inside, _ = _examine(name, value)
    return is_secret or bool(inside)


def is_distinctive(value: str) -> bool:
    """Whether `value` can be masked wherever it shows, without garbling ordinary text."""
    if len(value) < MIN_SECRET_CHARS or is_word(value) or is_common_name(value) or is_placeholder(value):
        return False
    return not value.isdigit() or (len(value) >= _SHORTEST_NUMBER and value not in "01234567890")


def secrets_in_variables(
    variables: Iterable[tuple[str, str]], *, in_env_file: bool = False, names_in_code: Collection[str] = ()
) -> KnownSecrets:
    """People keep few things but secrets in an env file, so there a random value counts under any name.

    A value among `names_in_code` is masked only after its own name.
    """
    found: set[tuple[str, str]] = set()
    harmless: set[str] = set()
    doubtful: set[tuple[str, str]] = set()
    key_lines: list[str] = []
    for name, value in variables:
        is_secret, inside, lines = _examine(name, value)
        key_lines += lines
        whole = is_secret or (in_env_file and _is_random_token(name, value))
        if whole and not lines and not value.startswith('{"'):
            found |= {(name, part) for part in _parts(value)}
            # Code is full of such names, as with COOKIE_KEY=session_id.
            if (is_made_of_words(value) and not is_certain_secret_name(name)) or is_stand_in_for(name, value):
                doubtful.add((name, value))
        elif not inside:
            harmless.add(value)
        # As in postgres://shop:my_shop@db/my_shop.
        harmless |= {part for _, part in inside if f"/{part}" in value and is_made_of_words(part)}
        found |= inside
    anywhere, in_place = set(), set()
    for label, value in found:
        # A password that is also the name of the user or the database shows in ordinary text too.
        is_name = value in harmless or value in names_in_code
        is_ordinary = (label, value) in doubtful or (is_name and not has_random_part(value, 8))
        if is_distinctive(value) and not is_ordinary:
            anywhere.add(value)
        if label and value != label and value not in harmless and not is_placeholder(value):
            in_place.add((label, value))
    return KnownSecrets.from_values(anywhere, in_place, key_lines)


@lru_cache(maxsize=1024)
def _examine(name: str, value: str) -> tuple[bool, frozenset[tuple[str, str]], tuple[str, ...]]:
    """Whether the name makes all of the value a secret, the secrets inside it, and its lines of private keys.

    It is cached because the environment is read again before each turn.
    """
    key_lines = tuple(value[start:end] for start, end in find_key_lines(ScannedText(value)))
    return is_named_secret(name, value), frozenset(_secrets_inside(name, value)), key_lines


def _secrets_inside(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The parts of a value that are secrets, each with the name or user that stands before it."""
    if len(value) < MIN_SECRET_CHARS:
        return
    for start, end in find_by_shape(ScannedText(value)):
        yield "", value[start:end]
    for user, (start, end) in url_credentials(value):
        # Redis has a password and no user.
        yield from ((user or "//", form) for form in (value[start:end], unquote(value[start:end])))
    url = re.fullmatch(_WHOLE_URL, value) if "@" in value else None
    if url and not re.search(_PAST_THE_HOST, url[2]):
        yield url[1], url[2]
    for label, *forms in re.findall(_CONNECTION_PASSWORD, value) if ";" in value else ():
        password = "".join(forms).strip()
        if is_named_secret(label, password) and not is_placeholder(password):
            yield label, password
    # Bundler names the variable after the server, and headers can have any name.
    if name.startswith("BUNDLE_") and "__" in name and (pair := re.fullmatch(r"([^\s:/]+):([^\s/]+)", value)):
        yield pair[1], pair[2]
    if name.upper().endswith(("_HEADER", "_HEADERS")):
        yield from (("", part) for part in re.findall(r"[=:] ?([\w+/-]{20,})", value) if looks_random(part))
    if "(" in value and (database := re.match(_GO_DATABASE, value)):
        yield database[1], database[2]
    if "=" in value or '":' in value:
        for label, part in re.findall(_SETTING, value):
            if is_named_secret(label, part) and not is_placeholder(part) and part[0] not in "$(-":
                yield from ((label, form) for form in (part, unquote(part)))
    if "://" in value and (is_secret_name(name) or re.search("HOOK|RPC", name.upper())):
        path = value.partition("://")[2].split("/")[1:]
        yield from (("", part) for part in path if len(part) >= 20 and looks_random(part))


def _is_random_token(name: str, value: str) -> bool:
    if not re.fullmatch(r"[\w+/=.~!@#$%^&*-]{20,}", value) or is_path(value) or is_public_name(name):
        return False
    is_host = re.search(r"\.[a-z]{2,10}$", value)
    return not is_host and has_random_part(re.sub("[+/]", "", value), 20)


def _parts(value: str) -> set[str]:
    """A value's lines, and the keys in a list or after a word such as "Bearer", which can show alone."""
    lines = {line.strip() for line in value.splitlines()}
    keys = {part for part in re.split(r"[\s,;:|]+", value) if len(part) >= 12 and looks_random(part)}
    scheme = re.fullmatch(r"(?i:bearer|basic|token) (\S+)", value)
    return {scheme[1]} if scheme else lines | keys
