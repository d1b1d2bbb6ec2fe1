"""Which files of a project hold its secrets, and reading the secrets out of one."""

import io
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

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

_ENV_STARTS = (".env.", ".env_", ".env-", ".env~", ".env ", ".envrc", ".dev.vars", ".secrets")
_ENV_ENDINGS = (
    *(".env", ".flaskenv", ".npmrc", ".pypirc", ".tfvars", "secrets.toml", "secrets.ini", "secrets.sh"),
    *(f"env.{stage}" for stage in ("local", "prod", "production", "dev", "development", "staging", "bak")),
    *("secrets.properties", "credentials", ".my.cnf"),
)
_KEY_STARTS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_ENDINGS = (".pem", ".key", ".p8", ".ppk", ".asc", "_key", "-key", "_rsa", "_ed25519")
_DATA_ENDINGS = (".json", ".yaml", ".yml")
_DATA_WITH_SECRETS = r"(?<![a-z])(?:secrets?|credentials?|service.?account|adminsdk|key)(?![a-z])"
# Programs' settings, which hold many harmless values under the names of secrets.
_SETTINGS_ENDINGS = (*_DATA_ENDINGS, ".properties", ".toml", ".ini", "wp-config.php")
_SETTINGS = re.compile(
    r"(?:(?:app)?settings|application|config|database|(?:docker-)?compose|local|auth|gradle|key(?:store)?|wp)[.-]"
)
# A file that holds one value and nothing else, as Rails' master.key and Docker's secrets do.
_ONE_VALUE_ENDINGS = tuple(
    word + ending for word in ("password", "_pass", "secret", "token", "key") for ending in ("", ".txt")
)
# For each of these files, where a line has its password.
_PASSWORD_LISTS = {
    ".netrc": r"\bpassword\s+(\S+)",
    "_netrc": r"\bpassword\s+(\S+)",
    ".pgpass": r"(?m)^(?:[^:\n]*:){4}(.+)",
}
_WORDS_OR_SENTENCE = r"[A-Za-z_.-]+|[^\d ]+ \D+"
_TEMPLATE = r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|defaults?|schema)(?:$|[._-])"
# It also takes lines that are commented out or that python-dotenv refuses, as `cat` shows those too.
_ASSIGNMENT = (
    r"^([ \t#]*+)(?:- )?(?:(?:export|set|setenv|declare -x|ENV)[ \t]++|\$env:|//\S{1,200}:)?"
    r"\"?([\w.-]++)\"?[ \t]*+(?:=|:[ \t])[ \t]*+(.*)"
)
# JSON on one line, and PHP's `define`.
_QUOTED_PAIR = (
    r"""(?:"([\w.-]++)" ?:|define\( ?['"](\w++)['"],) *+"""
    r"""(?:"((?:\\.|[^"\\\n]){1,4096}+)"|'([^'\n]{1,4096}+)')"""
)


def is_secret_file(name: str) -> bool:
    """Whether a file of this name is likely to hold secrets."""
    name = name.lower()
    if is_env_file(name) or name.startswith(_KEY_STARTS) or name.endswith(_KEY_ENDINGS):
        return True
    if name.endswith(_ONE_VALUE_ENDINGS) or name in _PASSWORD_LISTS:
        return True
    return name.endswith(_SETTINGS_ENDINGS) and (_is_data_with_secrets(name) or bool(_SETTINGS.match(name)))


def read_secrets(path: Path) -> KnownSecrets:
    return _secrets_in(path, _read(path))


def secrets_in_old_version(path: Path, lines: str) -> KnownSecrets:
    """`lines` are a part of what the file once held. The rest of an env file tells which are harmless."""
    return _secrets_in(path, f"{lines}\n{_read(path)}" if is_env_file(path.name) else lines)


def _secrets_in(path: Path, text: str) -> KnownSecrets:
    """Of a template, or a file whose name doesn't say that it holds secrets, only the private keys count."""
    name = path.name.lower()
    key_lines = [text[start:end] for start, end in find_key_lines(ScannedText(text))]
    if path.match(GIT_SETTINGS):
        return KnownSecrets.from_values(_telling_values(text), _url_passwords(text))
    if not is_secret_file(name) or re.search(_TEMPLATE, name):
        return KnownSecrets.from_values((), key_lines=key_lines)
    known = KnownSecrets.from_values(
        _telling_values(text).difference(key_lines), _url_passwords(text), key_lines
    )
    if name in _PASSWORD_LISTS:
        return known | secrets_in_variables(
            ("password", value) for value in re.findall(_PASSWORD_LISTS[name], text)
        )
    if _is_data_with_secrets(name):
        # In such files, a value made of words is more often the name of a secret that is kept elsewhere.
        pairs = (pair for pair in _settings(text) if not re.fullmatch(_WORDS_OR_SENTENCE, pair[1]))
        return known | secrets_in_variables(pairs)
    if not is_env_file(name):
        if name.endswith(_ONE_VALUE_ENDINGS) and re.fullmatch(r"\S{1,4096}", text.strip()):
            return known | secrets_in_variables([(name.removesuffix(".txt"), text.strip())])
        return known | _passwords_in_settings(text) if name.endswith(_SETTINGS_ENDINGS) else known
    if name.startswith(".envrc") or name.endswith(".sh"):
        # To a shell, backticks hold a command. In other env files they are quotes.
        text = re.sub(r"=`[^`\n]*`", "=", text)
    published = _published_values(path.parent)
    variables = [pair for pair in _variables(text) if pair not in published or has_random_part(pair[1], 8)]
    return known | secrets_in_variables(variables, in_env_file=True, names_in_code=_names_around(path))


def is_env_file(name: str) -> bool:
    return name.lower().startswith(_ENV_STARTS) or name.lower().endswith(_ENV_ENDINGS)


def _is_data_with_secrets(name: str) -> bool:
    return name.endswith(_DATA_ENDINGS) and bool(re.search(_DATA_WITH_SECRETS, name))


def _telling_values(text: str) -> set[str]:
    """The secrets that their shape gives away. A URL's password such as `my_shop` is also a name in code."""
    found = {text[start:end] for start, end in find_by_shape(ScannedText(text))}
    return {value for value in found if is_distinctive(value) and not is_made_of_words(value)}


def _url_passwords(text: str) -> Iterator[tuple[str, str]]:
    for user, (start, end) in url_credentials(text):
        if user and text[start:end] != user and not is_placeholder(text[start:end]):
            yield user, text[start:end]


def _passwords_in_settings(text: str) -> KnownSecrets:
    """One that looks generated is masked anywhere, and another with a digit in it only after its name."""
    plain = (pair for pair in _settings(text) if not re.search(r"\$\{|\{\{|<%", pair[1]))
    found = secrets_in_variables(
        (name, value) for name, value in plain if is_certain_secret_name(name) or ";" in value
    )
    passwords = {value for value in found.values if re.search(r"\d", value) and " " not in value}
    # After a name such as `secret` there is more often the name of a secret that is kept elsewhere.
    in_place = {
        (name, value)
        for name, value in found.labelled
        if value in passwords and (name.isupper() or "pass" in name.lower())
    }
    return KnownSecrets.from_values(filter(looks_random, passwords), in_place)


def _names_around(path: Path) -> list[str]:
    """What a file's folder and the things in it are called. A project's name is a common local password."""
    with suppress(OSError, ValueError):
        return [path.parent.name, *os.listdir(path.parent)]  # noqa: PTH208
    return []


def _settings(text: str) -> Iterator[tuple[str, str]]:
    """The names and plain values in JSON, YAML and the like."""
    yield from (pair for pair in _assignments(text) if not pair[1].startswith(('{"', '["')))
    for in_json, in_php, double, single in re.findall(_QUOTED_PAIR, text):
        yield in_json or in_php, double or single


def _published_values(folder: Path) -> set[tuple[str, str]]:
    """What the template beside an env file holds. A value that was copied from it is no secret."""
    names = (".env.example", ".env.sample", ".env.template", ".env.dist")
    return {pair for name in names for pair in _variables(_read(folder / name))}


def _variables(text: str) -> Iterator[tuple[str, str]]:
    """Each value as it is written and as a program reads it."""
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value
    yield from _assignments(text)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for lead, name, rest in re.findall(_ASSIGNMENT, text, re.MULTILINE):
        quoted = re.match(r""""((?:\\.|[^"\\])*+)"|'([^']*+)'|`([^`]*+)`""", rest)
        written = quoted[quoted.lastindex or 0] if quoted else re.split(r"\s#", rest)[0].strip().strip("\"'")
        is_sentence = "#" in lead and not quoted and written.count(" ") > 1
        if written and not is_sentence:
            yield name, written


def _read(path: Path) -> str:
    """Empty for what can't be read. `.env` can be a password manager's pipe, which must stay unopened."""
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode) or not 0 < info.st_size <= MAX_FILE_BYTES:
            return ""
        data = path.read_bytes()
    except (OSError, ValueError):
        return ""
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")
