"""Tells from the name of a variable or a setting whether its value is a secret."""

import re
from functools import lru_cache

from otto.masking.word_heuristics import is_path, is_word, looks_random, split_name

# These also count at the end of a longer word, as in PGPASSWORD.
_SECRET_ENDINGS = (
    *("password", "passwords", "passwd", "passphrase", "secret", "secrets", "token", "credential"),
    *("credentials", "apikey", "accesskey", "secretkey", "privatekey", "authkey", "sshpass", "dbpass"),
    "requirepass",
)
_SECRET_WORDS = frozenset({"pass", "pwd", "pw", "psk", "creds", "authorization", "mnemonic"})
# These name harmless things as often as secrets, so the value decides.
_AMBIGUOUS_WORDS = frozenset(
    {"key", "keys", "tokens", "auth", "pat", "jwt", "bearer", "salt", "pepper", "cookie", "sig", "signature"}
)
# Before "key", one of these makes it a secret: API_KEY.
_SECRET_KEY_KINDS = frozenset({
    "api", "access", "private", "license", "licence", "master", "encryption", "app", "auth", "account",
    "admin", "service", "client", "consumer", "deploy", "subscription", "shared", "session", "jwt",
})  # fmt: skip
# After a secret word, one of these makes the variable a setting about the secret: TOKEN_URL.
_DESCRIBING_WORDS = frozenset({
    "file", "filename", "path", "dir", "directory", "folder", "location", "home", "url", "uri", "endpoint",
    "host", "port", "server", "domain", "region", "name", "names", "id", "ids", "arn", "user", "username",
    "email", "ttl", "timeout", "expiry", "expiration", "expire", "expires", "lifetime", "age", "length",
    "size", "limit", "count", "min", "max", "rounds", "enabled", "disabled", "required", "type", "mode",
    "method", "format", "header", "prefix", "algorithm", "alg", "issuer", "audience", "scope", "scopes",
    "sock", "socket", "command", "cmd", "helper", "backend", "provider", "store", "manager", "driver",
    "version", "policy", "regex", "pattern", "field", "prompt", "env", "var", "fingerprint", "opts",
    "encoding", "charset", "hasher", "scheme", "namespace", "symbol", "address", "model", "table", "column",
    "label", "template", "class", "strategy", "source", "engine", "param", "claim", "algo",
    "mount", "rules", "duration", "validity", "interval", "window", "budget",
})  # fmt: skip
_SECRET_PAIRS = ("access key id", "secret id", "op session", "bw session")
_PUBLIC_WORDS = frozenset({"public", "publishable", "pub", "site", "gpg", "cache", "ssh"})
# With one of these, a "key" is a key in a table or a store, and not a secret: SORT_KEY.
_DATA_KEY_KINDS = frozenset({
    "sort", "partition", "primary", "foreign", "unique", "range", "hash", "row", "index", "config", "routing",
    "object", "storage", "queue", "lock", "project", "group", "message", "locale", "leader", "hot",
    "language", "translation", "idempotency",
})  # fmt: skip
# Before "token", one of these makes it a position in a listing, which the model needs: NEXT_TOKEN.
_PAGING_TOKEN_KINDS = frozenset({"page", "next", "continuation", "pagination", "cursor", "sync", "starting"})
# These don't change what a name means: TOKEN_PROD is still a token.
_QUALIFIERS = frozenset(
    {"prod", "production", "dev", "staging", "test", "local", "old", "new", "base", "value"}
)
_SWITCH_VALUES = frozenset(
    {"", "true", "false", "yes", "no", "on", "off", "none", "null", "auto", "enabled", "disabled", "0", "1"}
    | {"include", "omit", "same-origin"}
)
_IDENTIFIER_WORDS = frozenset({
    "sha", "hash", "digest", "checksum", "commit", "ref", "rev", "revision", "release", "build", "tag",
    "image", "address", "bucket", "sid", "uuid", "guid", "project", "account", "tenant",
})  # fmt: skip


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Whether the name is a secret's. DB_PASSWORD and apiKey are, and CACHE_KEY and TOKEN_URL are not."""
    words = _lower_case_words(name)
    if any(pair in " ".join(words) for pair in _SECRET_PAIRS):
        return True
    last = _last_secret_word_index(words)
    if last is None:
        return False
    word_before = words[last - 1] if last > 0 else ""
    if words[last] == "token" and word_before in _PAGING_TOKEN_KINDS:
        return False
    if "".join(words).endswith("publickeytoken"):
        return False
    if any(map(_is_secret_word, words)):
        return True
    is_key = words[last].startswith("key") and word_before in _SECRET_KEY_KINDS
    return is_key and "public" not in words


def is_certain_secret_name(name: str) -> bool:
    """Whether the name ends in a word for a secret, as DB_PASSWORD does and TOKEN_COOKIE doesn't."""
    words = _without_qualifiers(_lower_case_words(name))
    if not words or not is_secret_name(name):
        return False
    if words[-1] in ("key", "keys"):
        return words[-2] != "token"
    return _is_secret_word(words[-1]) or " ".join(words).endswith(_SECRET_PAIRS)


def is_public_name(name: str) -> bool:
    """Whether a random value under this name is an identifier, a digest or a public key."""
    return any(
        word in _DESCRIBING_WORDS or word in _PUBLIC_WORDS or word in _IDENTIFIER_WORDS
        for word in _lower_case_words(name)
    )


def is_named_secret(name: str, value: str) -> bool:
    """Whether all of `value` is a secret. Where the name alone leaves doubt, the value's form decides."""
    words = _lower_case_words(name)
    if not is_secret_name(name) and not _is_secret_under_ambiguous_name(words, value):
        return False
    if value.lower() in _SWITCH_VALUES or is_path(value) or re.match(r"[\w+:]{2,30}://", value):
        return False
    # TOKEN_ROTATION=weekly is a setting, but TOKEN=weekly and TOKEN_PROD=weekly are secrets.
    words = _without_qualifiers(words)
    is_setting = is_word(value) or re.fullmatch(r"[\d.]{1,7}[a-z%]{0,2}", value)
    if is_setting and words[-1] != "id" and _last_secret_word_index(words) != len(words) - 1:
        return False
    is_count = value.isdigit() and len(value) < 8
    return not is_count or words[-1].endswith(("password", "passwd", "pass", "pwd"))


def _is_secret_under_ambiguous_name(words: list[str], value: str) -> bool:
    """Whether a value looks like a secret. This decides for a name such as STRIPE_KEY or AUTH."""
    last = _last_secret_word_index(words)
    if last is None or words[last] == "token" or not _PUBLIC_WORDS.isdisjoint(words):
        return False
    ends_in_key = words[-1] == "key" or (words[-1] == "pat" and value.isalnum())
    is_key = ends_in_key and _DATA_KEY_KINDS.isdisjoint(words) and len(value) >= 8 and not is_word(value)
    return is_key or (len(value) >= 12 and looks_random(value))


def _lower_case_words(name: str) -> list[str]:
    return [word.lower() for word in split_name(name)]


def _without_qualifiers(words: list[str]) -> list[str]:
    return [word for word in words if not word.isdigit() and word not in _QUALIFIERS]


def _last_secret_word_index(words: list[str]) -> int | None:
    """The index of the last word that could mean a secret. None if a word such as "url" comes after it."""
    for index in reversed(range(len(words))):
        if _is_secret_word(words[index]) or words[index] in _AMBIGUOUS_WORDS:
            return index
        if words[index] in _DESCRIBING_WORDS:
            return None
    return None


def _is_secret_word(word: str) -> bool:
    return word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS)
