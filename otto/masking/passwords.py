"""Finds secrets by their position in a text: in a URL, or after a name such as `api_key =`."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from otto.masking.scanned_text import ScannedText, Span
from otto.masking.secret_names import is_certain_secret_name, is_named_secret, is_secret_name
from otto.masking.word_heuristics import has_random_part, is_placeholder, is_word, looks_random, split_name

# The `user:password@` of a URL. The user may be an email address, and JSON may have escaped the slashes.
_URL_USER_INFO = (
    r""":(?://|\\/\\/)(?P<user>(?P<name>[^\s:/@"'<>\[\\]{0,128}+)(?:@[\w.-]{1,64}+(?=:))?)"""
    r"""(?::(?P<password>[^\s/"'`<>]{1,256}|[A-Za-z0-9+/=]{8,256}))?"""
    r"@(?!sha256:)(?=[\w\[$%{/])"
)
_CONDA_TOKEN = r"/t/([\w-]{16,256}+)/(?=[A-Za-z])"
_ENCODED_CREDENTIALS = r"""auth\\?["']? ?[=:] ?\\?["']?([A-Za-z0-9+/]{8,4096}+={0,2})"""
# A pattern for the text between a part of a name and its value. `%d` stands for the least length of the
# value.
_AFTER_NAME = rb"""
    [\w.-]{0,24}+
    (?: (?:\\?["'])? \]? (?::[ ]?[\w&]{1,12}(?=[ ]=))? [ ]{0,8}+ (?:=>|:=|[=:])  # name = , name: str =
      | ["'] , (?=[ ]?["'])                                                    # getenv("name", "
      | >                                                                      # <name>
      | ["']? ,? \s{1,24}+ "? value "? [=:]                                     # name="name" value=
      | (?P<space>[ ])                                                         # --name , ENV NAME
    ) [ ]{0,8}+ (?P<quote>\\?["'])? (?:(?:bearer|basic|token)[ ])? (?=[^\s"']{%d})"""
_MIN_RANDOM_CHARS = 16
# The search looks for names that contain one of these parts. Each number is the least length of the value.
_MIN_VALUE_CHARS_BY_NAME_PART = {b"pass": 6} | dict.fromkeys(
    (b"key", b"token", b"secret", b"pwd", b"authoriz"), _MIN_RANDOM_CHARS
)
_MIN_TOKEN_AS_USER_CHARS = 20
_MAX_NAME_CHARS = 64
_MAX_VALUE_CHARS = 4096
_UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


def find_url_user_info(text: str) -> Iterator[Span]:
    """The whole `user:password` of each URL. A user's name alone counts only if it could be a token."""
    if "@" not in text:
        return
    for match in re.finditer(_URL_USER_INFO, text):
        if _has_password(match) or len(match["name"]) >= _MIN_TOKEN_AS_USER_CHARS:
            yield match.start("user"), match.end() - 1


def url_credentials(text: str) -> Iterator[tuple[str, Span]]:
    """Each URL's user, and where its password is. A token in place of the user counts as the password."""
    if "@" not in text or ("://" not in text and ":\\/" not in text):
        return
    for match in re.finditer(_URL_USER_INFO, text):
        user = match["user"]
        if _has_password(match):
            yield user, match.span("password")
        if "%" not in user and has_random_part(match["name"], _MIN_TOKEN_AS_USER_CHARS):
            yield "", match.span("name")


def find_url_passwords(scan: ScannedText) -> Iterator[Span]:
    """The passwords in URLs, and the tokens that conda puts in a URL's path."""
    for user, (start, end) in url_credentials(scan.text):
        password = scan.text[start:end]
        if password != user and _could_be_real_password(password):
            yield start, end
    if "/t/" in scan.text and "://" in scan.text:
        yield from (match.span(1) for match in re.finditer(_CONDA_TOKEN, scan.text) if looks_random(match[1]))


def find_encoded_credentials(scan: ScannedText) -> Iterator[Span]:
    """A `user:password` in base64 after the name `auth`, as Docker and npm store one."""
    if "auth" not in scan.text:
        return
    for match in re.finditer(_ENCODED_CREDENTIALS, scan.text):
        with suppress(ValueError):
            if re.fullmatch(rb"[\w.@$+-]++:[ -~]{4,}", base64.b64decode(match[1])):
                yield match.span(1)


def find_assigned_secrets(scan: ScannedText) -> Iterator[Span]:
    """The values after a secret's name, in text of any kind.

    Only values that look random count, so that ordinary code is not masked.
    """
    lower_case = scan.ascii.lower()
    for name_part, min_chars in _MIN_VALUE_CHARS_BY_NAME_PART.items():
        if name_part in lower_case:
            matches = re.finditer(name_part + _AFTER_NAME % min_chars, lower_case, re.VERBOSE)
            yield from _secrets_after_names(scan, matches)


def _secrets_after_names(scan: ScannedText, matches: Iterator[re.Match[bytes]]) -> Iterator[Span]:
    """The secrets that follow these names.

    Each match runs from a part of a name, such as "key", to the start of the name's value.
    """
    text = scan.unescaped
    last_value_end = 0
    for match in matches:
        if match.start() < last_value_end:
            continue
        name_start, name_end = _name_span(text, match)
        name = text[name_start:name_end]
        if not is_secret_name(name) or (match["space"] and not _is_flag_or_variable(name)):
            continue
        in_query = text.endswith(("?", "&"), max(0, match.start() - _MAX_NAME_CHARS), name_start)
        is_variable = name.isupper() and text[name_end : match.end()] == "=" and not in_query
        value = _value_at(scan.text, match.end(), is_quoted=bool(match["quote"]), is_variable=is_variable)
        last_value_end = match.end() + len(value)
        if is_named_secret(name, value) and _is_secret_value(name, value, in_query=in_query):
            yield match.end(), last_value_end


def _name_span(text: str, match: re.Match[bytes]) -> Span:
    """The whole name that the match begins inside."""
    name_chars = re.compile(r"[\w.-]*")
    before = text[max(0, match.start() - _MAX_NAME_CHARS) : match.start()]
    backwards = name_chars.match(before[::-1])
    forwards = name_chars.match(text, match.start(), match.end())
    assert backwards and forwards
    return match.start() - backwards.end(), forwards.end()


def _has_password(user_info: re.Match[str]) -> bool:
    password = user_info["password"] or ""
    # In "http://host:80/@scope", the user and the password are a host and a port.
    is_port = re.match(r"\d{1,5}[/?#,;]", password)
    is_path = "/" in password and not looks_random(password)
    return bool(password) and not is_port and not is_path


def _is_flag_or_variable(name: str) -> bool:
    """Whether the name is a flag or a variable.

    Only such a name may have just a space before its value, because in prose "token" can come before any long
    word.
    """
    return (name.startswith("--") or (name.isupper() and "_" in name)) and is_certain_secret_name(name)


def _value_at(text: str, start: int, *, is_quoted: bool, is_variable: bool) -> str:
    """The value that begins at `start`. It is empty if what is there is code, such as a function call."""
    if is_quoted:
        pattern = r"""[^\s"'\\]*+(?=\\?["']|\\n|\Z)"""
    elif is_variable:
        pattern = r"""[^\s"'`\\(\[,;]*+(?![(\[])"""
    else:
        pattern = r"[A-Za-z0-9_+/=.~%!-]*+(?![(\[:]|<(?!/))"
    match = re.compile(pattern).match(text, start, start + _MAX_VALUE_CHARS)
    return match[0] if match else ""


def _is_secret_value(name: str, value: str, *, in_query: bool) -> bool:
    if is_placeholder(value) or (re.fullmatch(_UUID, value) and not name.isupper()):
        return False
    if in_query and "pass" in name.lower():
        return _could_be_real_password(value)
    if len(value) < _MIN_RANDOM_CHARS or not looks_random(value) or not re.search(r"\d", value):
        return False
    is_regex = re.search(r"\[[^]]{0,20}(?:a-z|A-Z|0-9)", value)
    if is_regex or re.fullmatch(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]{1,12})+", value):
        return False
    # A name in code, such as `sha256ToB64Url`, changes case often too, but is made of words.
    chars_in_words = sum(len(piece) for piece in split_name(value) if len(piece) >= 4 and is_word(piece))
    return chars_in_words < len(value) / 2 or has_random_part(value, 20)


def _could_be_real_password(password: str) -> bool:
    """Whether this could be a password, and not a word or a template from an example URL."""
    if len(password) < 4 or is_word(password) or is_placeholder(password):
        return False
    return not re.search(r"\$\{|\{\w*\}|\{\{|^%s|\[secret\]|^\(|^\[", password)
