"""Tells which of a project's files hold secrets, such as .env, and reads the secrets in those files."""

import io
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from otto.core.lazy_regex import lazy_compile
from otto.masking.finding import find_by_shape
from otto.masking.known_secrets import KnownSecrets
from otto.masking.passwords import url_credentials
from otto.masking.private_keys import find_key_lines
from otto.masking.scanned_text import ScannedText
from otto.masking.secret_names import is_certain_secret_name
from otto.masking.variables import is_distinctive, secrets_in_variables
from otto.masking.word_heuristics import has_random_part, is_made_of_words, is_placeholder, looks_random

MAX_FILE_BYTES = 1024 * 1024
GIT_SETTINGS = ".git/config"

_ENV_FILE_PREFIXES = (".env.", ".env_", ".env-", ".env~", ".env ", ".envrc", ".dev.vars", ".secrets")
_ENV_FILE_SUFFIXES = (
    *(".env", ".flaskenv", ".npmrc", ".pypirc", ".tfvars", "secrets.toml", "secrets.ini", "secrets.sh"),
    *(f"env.{stage}" for stage in ("local", "prod", "production", "dev", "development", "staging", "bak")),
    *("secrets.properties", "credentials", ".my.cnf"),
)
_KEY_FILE_PREFIXES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_FILE_SUFFIXES = (".pem", ".key", ".p8", ".ppk", ".asc", "_key", "-key", "_rsa", "_ed25519")
_DATA_FILE_SUFFIXES = (".json", ".yaml", ".yml")
_SECRET_DATA_FILE_NAME = r"(?<![a-z])(?:secrets?|credentials?|service.?account|adminsdk|key)(?![a-z])"
# A program's settings file has many harmless values under names that sound like secrets.
_SETTINGS_FILE_SUFFIXES = (*_DATA_FILE_SUFFIXES, ".properties", ".toml", ".ini", "wp-config.php")
_SETTINGS_FILE_NAME = lazy_compile(
    r"(?:(?:app)?settings|application|config|database|(?:docker-)?compose|local|auth|gradle|key(?:store)?|wp)[.-]"
)
# The names of files that hold one value and nothing else, as Rails' master.key and Docker's secrets do.
_ONE_VALUE_FILE_SUFFIXES = tuple(
    word + ending for word in ("password", "_pass", "secret", "token", "key") for ending in ("", ".txt")
)
_PASSWORD_PATTERN_BY_FILE = {
    ".netrc": r"\bpassword\s+(\S+)",
    "_netrc": r"\bpassword\s+(\S+)",
    ".pgpass": r"(?m)^(?:[^:\n]*:){4}(.+)",
}
_TEMPLATE_FILE_NAME = r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|defaults?|schema)(?:$|[._-])"
_ENV_TEMPLATE_FILES = (".env.example", ".env.sample", ".env.template", ".env.dist")
_WORDS_OR_SENTENCE = r"[A-Za-z_.-]+|[^\d ]+ \D+"
# This pattern also matches lines that are commented out or that python-dotenv refuses, because `cat` shows
# those too.
_ASSIGNMENT = (
    r"^([ \t#]*+)(?:- )?(?:(?:export|set|setenv|declare -x|ENV)[ \t]++|\$env:|//\S{1,200}:)?"
    r"\"?([\w.-]++)\"?[ \t]*+(?:=|:[ \t])[ \t]*+(.*)"
)
_QUOTED_VALUE = r""""((?:\\.|[^"\\])*+)"|'([^']*+)'|`([^`]*+)`"""
# A name and a value in JSON that is all on one line, or in PHP's `define`.
_QUOTED_PAIR = (
    r"""(?:"([\w.-]++)" ?:|define\( ?['"](\w++)['"],) *+"""
    r"""(?:"((?:\\.|[^"\\\n]){1,4096}+)"|'([^'\n]{1,4096}+)')"""
)


def is_secret_file(name: str) -> bool:
    """Whether a file of this name is likely to hold secrets."""
    name = name.lower()
    if is_env_file(name) or name.startswith(_KEY_FILE_PREFIXES) or name.endswith(_KEY_FILE_SUFFIXES):
        return True
    if name.endswith(_ONE_VALUE_FILE_SUFFIXES) or name in _PASSWORD_PATTERN_BY_FILE:
        return True
    if not name.endswith(_SETTINGS_FILE_SUFFIXES):
        return False
    return _is_secret_data_file(name) or bool(_SETTINGS_FILE_NAME.match(name))


def is_env_file(name: str) -> bool:
    """Whether a file of this name is a list of variables, as .env is."""
    return name.lower().startswith(_ENV_FILE_PREFIXES) or name.lower().endswith(_ENV_FILE_SUFFIXES)


def read_secrets(path: Path) -> KnownSecrets:
    """The secrets in a file. A file that can't be read has none."""
    return _secrets_in_file(path, _read_small_file(path))


def secrets_in_old_version(path: Path, lines: str) -> KnownSecrets:
    """The secrets in `lines`, which the file held in some commit.

    An env file's present content is added, because its other variables show which values are harmless.
    """
    text = f"{lines}\n{_read_small_file(path)}" if is_env_file(path.name) else lines
    return _secrets_in_file(path, text)


def _secrets_in_file(path: Path, text: str) -> KnownSecrets:
    if path.match(GIT_SETTINGS):
        return KnownSecrets.from_values(_values_with_secret_shape(text), _url_passwords(text))
    name = path.name.lower()
    key_lines = [text[start:end] for start, end in find_key_lines(ScannedText(text))]
    if not is_secret_file(name) or re.search(_TEMPLATE_FILE_NAME, name):
        # In a template, or a file whose name doesn't suggest secrets, only private keys count.
        return KnownSecrets.from_values((), key_lines=key_lines)
    values = _values_with_secret_shape(text).difference(key_lines)
    return KnownSecrets.from_values(values, _url_passwords(text), key_lines) | _named_secrets(path, text)


def _named_secrets(path: Path, text: str) -> KnownSecrets:
    """The values that are secrets because of the name they have. Each type of file has its own syntax."""
    name = path.name.lower()
    if name in _PASSWORD_PATTERN_BY_FILE:
        passwords = re.findall(_PASSWORD_PATTERN_BY_FILE[name], text)
        return secrets_in_variables(("password", password) for password in passwords)
    if _is_secret_data_file(name):
        # In such files, a value made of words is usually just the name of a secret that is kept elsewhere.
        return secrets_in_variables(
            (key, value)
            for key, value in _settings_pairs(text)
            if not re.fullmatch(_WORDS_OR_SENTENCE, value)
        )
    if is_env_file(name):
        return _secrets_in_env_file(path, text)
    if name.endswith(_ONE_VALUE_FILE_SUFFIXES) and re.fullmatch(r"\S{1,4096}", text.strip()):
        return secrets_in_variables([(name.removesuffix(".txt"), text.strip())])
    if name.endswith(_SETTINGS_FILE_SUFFIXES):
        return _passwords_in_settings(text)
    return KnownSecrets()


def _secrets_in_env_file(path: Path, text: str) -> KnownSecrets:
    name = path.name.lower()
    if name.startswith(".envrc") or name.endswith(".sh"):
        # To a shell, backticks hold a command. In other env files they are quotes.
        text = re.sub(r"=`[^`\n]*`", "=", text)
    # A value that was copied from the template beside the file is no secret, unless it looks generated.
    in_template = {
        pair
        for template in _ENV_TEMPLATE_FILES
        for pair in _env_pairs(_read_small_file(path.parent / template))
    }
    variables = [
        (key, value)
        for key, value in _env_pairs(text)
        if (key, value) not in in_template or has_random_part(value, 8)
    ]
    return secrets_in_variables(variables, in_env_file=True, names_in_code=_neighbouring_names(path))


def _is_secret_data_file(name: str) -> bool:
    return name.endswith(_DATA_FILE_SUFFIXES) and bool(re.search(_SECRET_DATA_FILE_NAME, name))


def _values_with_secret_shape(text: str) -> set[str]:
    """The values that look like secrets.

    Values made of words are left out, because a password such as `my_shop` is also a name in code.
    """
    values = {text[start:end] for start, end in find_by_shape(ScannedText(text))}
    return {value for value in values if is_distinctive(value) and not is_made_of_words(value)}


def _url_passwords(text: str) -> Iterator[tuple[str, str]]:
    """The user and the password of each URL that has both."""
    for user, (start, end) in url_credentials(text):
        password = text[start:end]
        if user and password != user and not is_placeholder(password):
            yield user, password


def _passwords_in_settings(text: str) -> KnownSecrets:
    """The passwords in a settings file.

    Only passwords that have a digit count. A password that looks generated is masked anywhere, and any other
    is masked only after its setting's name.
    """
    candidates = secrets_in_variables(
        (name, value)
        for name, value in _settings_pairs(text)
        if not re.search(r"\$\{|\{\{|<%", value) and (is_certain_secret_name(name) or ";" in value)
    )
    passwords = {value for value in candidates.values if re.search(r"\d", value) and " " not in value}
    # The value of a setting such as `secret` is usually just the name of a secret that is kept elsewhere.
    labelled = {
        (name, value)
        for name, value in candidates.labelled
        if value in passwords and (name.isupper() or "pass" in name.lower())
    }
    return KnownSecrets.from_values(filter(looks_random, passwords), labelled)


def _neighbouring_names(path: Path) -> list[str]:
    """The names of a file's folder and of everything in it.

    People often use a project's name as a local password, and masking that name everywhere would garble
    ordinary text.
    """
    with suppress(OSError, ValueError):
        return [path.parent.name, *os.listdir(path.parent)]  # noqa: PTH208
    return []


def _settings_pairs(text: str) -> Iterator[tuple[str, str]]:
    """The names and the plain values in JSON, YAML and the like."""
    yield from ((name, value) for name, value in _assignments(text) if not value.startswith(('{"', '["')))
    for json_name, php_name, double_quoted, single_quoted in re.findall(_QUOTED_PAIR, text):
        yield json_name or php_name, double_quoted or single_quoted


def _env_pairs(text: str) -> Iterator[tuple[str, str]]:
    """The variables in an env file. Each comes twice: as a program reads it, and as it is written."""
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value
    yield from _assignments(text)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for indent, name, rest in re.findall(_ASSIGNMENT, text, re.MULTILINE):
        quoted = re.match(_QUOTED_VALUE, rest)
        value = quoted[quoted.lastindex or 0] if quoted else re.split(r"\s#", rest)[0].strip().strip("\"'")
        is_prose_comment = "#" in indent and not quoted and value.count(" ") > 1
        if value and not is_prose_comment:
            yield name, value


def _read_small_file(path: Path) -> str:
    """A regular file's text, or "". `.env` can be a password manager's pipe, which must stay unopened."""
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode) or not 0 < info.st_size <= MAX_FILE_BYTES:
            return ""
        data = path.read_bytes()
    except (OSError, ValueError):
        return ""
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")
