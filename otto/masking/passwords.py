"""Finding secrets by where they stand: in a URL, or after a name such as `api_key =`."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from otto.masking.scanned_text import ScannedText, Span
from otto.masking.secret_names import is_certain_secret_name, is_named_secret, is_secret_name
from otto.masking.word_heuristics import has_random_part, is_placeholder, is_word, looks_random, split_name

_SIGN_IN = (
    r""":(?://|\\/\\/)(?P<user>(?P<name>[^\s:/@"'<>\[\\]{0,128}+)(?:@[\w.-]{1,64}+(?=:))?)"""
    r"""(?::(?P<password>[^\s/"'`<>]{1,256}|[A-Za-z0-9+/=]{8,256}))?"""
    r"@(?!sha256:)(?=[\w\[$%{/])"
)
_CONDA_TOKEN = r"/t/([\w-]{16,256}+)/(?=[A-Za-z])"
_ENCODED_SIGN_IN = r"""auth\\?["']? ?[=:] ?\\?["']?([A-Za-z0-9+/]{8,4096}+={0,2})"""
_AFTER_NAME = rb"""
    [\w.-]{0,24}+
    (?: (?:\\?["'])? \]? (?::[ ]?[\w&]{1,12}(?=[ ]=))? [ ]{0,8}+ (?:=>|:=|[=:])  # name = , name: str =
      | ["'] , (?=[ ]?["'])                                                    # getenv("name", "
      | >                                                                      # <name>
      | ["']? ,? \s{1,24}+ "? value "? [=:]                                     # name="name" value=
      | (?P<space>[ ])                                                         # --name , ENV NAME
    ) [ ]{0,8}+ (?P<quote>\\?["'])? (?:(?:bearer|basic|token)[ ])? (?=[^\s"']{%d})"""
_SHORTEST_RANDOM = 16
# A part of every secret's name, and the shortest value that can follow it.
_NAME_PARTS = {b"pass": 6} | dict.fromkeys(
    (b"key", b"token", b"secret", b"pwd", b"authoriz"), _SHORTEST_RANDOM
)
_SHORTEST_TOKEN_AS_USER = 20
_LONGEST_NAME = 64
_LONGEST_VALUE = 4096
_UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


def find_url_user_info(text: str) -> Iterator[Span]:
    """All that stands before the `@` of each URL, unless that is a user's name alone."""
    for found in re.finditer(_SIGN_IN, text) if "@" in text else ():
        if _has_password(found) or len(found["name"]) >= _SHORTEST_TOKEN_AS_USER:
            yield found.start("user"), found.end() - 1


def url_credentials(text: str) -> Iterator[tuple[str, Span]]:
    """Each URL's user, and where its password is. A token in place of the user counts as the password."""
    if "@" not in text or ("://" not in text and ":\\/" not in text):
        return
    for found in re.finditer(_SIGN_IN, text):
        user = found["user"]
        if _has_password(found):
            yield user, found.span("password")
        if "%" not in user and has_random_part(found["name"], _SHORTEST_TOKEN_AS_USER):
            yield "", found.span("name")


def find_url_passwords(scan: ScannedText) -> Iterator[Span]:
    for user, (start, end) in url_credentials(scan.text):
        password = scan.text[start:end]
        if password != user and _could_be_real(password):
            yield start, end
    if "/t/" in scan.text and "://" in scan.text:
        yield from (found.span(1) for found in re.finditer(_CONDA_TOKEN, scan.text) if looks_random(found[1]))


def find_encoded_credentials(scan: ScannedText) -> Iterator[Span]:
    """A `user:password` in base64 after the name `auth`, as Docker and npm store one."""
    for found in re.finditer(_ENCODED_SIGN_IN, scan.text) if "auth" in scan.text else ():
        with suppress(ValueError):
            if re.fullmatch(rb"[\w.@$+-]++:[ -~]{4,}", base64.b64decode(found[1])):
                yield found.span(1)


def find_assigned_secrets(scan: ScannedText) -> Iterator[Span]:
    """Values after a secret's name, in text of any kind. So that code is left alone, they must be random."""
    lowered, text = scan.ascii.lower(), scan.unescaped
    for part, shortest in _NAME_PARTS.items():
        done = 0
        for found in (
            re.finditer(part + _AFTER_NAME % shortest, lowered, re.VERBOSE) if part in lowered else ()
        ):
            if found.start() < done:
                continue
            before = text[max(0, found.start() - _LONGEST_NAME) : found.start()]
            lead = re.match(r"[\w.-]*", before[::-1])
            rest = re.compile(r"[\w.-]*").match(text, found.start(), found.end())
            assert lead and rest
            name = lead[0][::-1] + rest[0]
            if not is_secret_name(name) or (found["space"] and not _is_flag_or_variable(name)):
                continue
            in_query = before.removesuffix(lead[0][::-1]).endswith(("?", "&"))
            as_variable = name.isupper() and text[rest.end() : found.end()] == "="
            value = _value_at(scan.text, found.end(), bool(found["quote"]), as_variable and not in_query)
            done = found.end() + len(value)
            if is_named_secret(name, value) and _is_secret_value(name, value, in_query):
                yield found.end(), done


def _has_password(sign_in: re.Match[str]) -> bool:
    password = sign_in["password"] or ""
    # In "http://host:80/@scope", the user and the password are a host and a port.
    is_port = re.match(r"\d{1,5}[/?#,;]", password)
    is_path = "/" in password and not looks_random(password)
    return bool(password) and not is_port and not is_path


def _is_flag_or_variable(name: str) -> bool:
    """In prose, a word such as "token" can stand before any long value."""
    return (name.startswith("--") or (name.isupper() and "_" in name)) and is_certain_secret_name(name)


def _value_at(text: str, start: int, quoted: bool, as_variable: bool) -> str:
    if quoted:
        pattern = r"""[^\s"'\\]*+(?=\\?["']|\\n|\Z)"""
    elif as_variable:
        pattern = r"""[^\s"'`\\(\[,;]*+(?![(\[])"""
    else:
        pattern = r"[A-Za-z0-9_+/=.~%!-]*+(?![(\[:]|<(?!/))"
    found = re.compile(pattern).match(text, start, start + _LONGEST_VALUE)
    return found[0] if found else ""


def _is_secret_value(name: str, value: str, in_query: bool) -> bool:
    if is_placeholder(value) or (re.fullmatch(_UUID, value) and not name.isupper()):
        return False
    if in_query and "pass" in name.lower():
        return _could_be_real(value)
    if len(value) < _SHORTEST_RANDOM or not looks_random(value) or not re.search(r"\d", value):
        return False
    is_pattern = re.search(r"\[[^]]{0,20}(?:a-z|A-Z|0-9)", value)
    if is_pattern or re.fullmatch(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]{1,12})+", value):
        return False
    # A name in code, such as `sha256ToB64Url`, changes case often too, but is made of words.
    in_words = sum(len(piece) for piece in split_name(value) if len(piece) >= 4 and is_word(piece))
    return in_words < len(value) / 2 or has_random_part(value, 20)


def _could_be_real(password: str) -> bool:
    """False for the words and templates that documents and code have in their example URLs."""
    if len(password) < 4 or is_word(password) or is_placeholder(password):
        return False
    return not re.search(r"\$\{|\{\w*\}|\{\{|^%s|\[secret\]|^\(|^\[", password)
