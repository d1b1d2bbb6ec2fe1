"""Heuristics that tell real secrets from ordinary words, placeholders and paths."""

import re

_MAX_WORD_CHARS = 15
_MAX_CHARS_WITH_COMMON_ENDING = 20
_COMMON_ENDINGS = ("tion", "tions", "ity", "ities", "ally", "ing", "ness")
_MAX_WORDS_IN_NAME = 3
# `split_name` cuts random text into pieces that are shorter than this on average, and names into longer ones.
_MAX_MEAN_PIECE_CHARS = 3.2
_KEY_FILE_ENDINGS = (".pem", ".key", ".json", ".p8", ".p12", ".pfx", ".jks", ".crt", ".pub", ".txt", ".gpg")
# The ways in which shells and templates refer to a value: `${NAME}`, `<name>`, `%NAME%` and so on.
_VARIABLE_REFERENCE = (
    r"\$\{.*\}|\$\(.*\)|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d)|[#%]?\{.*\}|<.*>|\[.*\]|`.*`|%\w+%|%\(\w+\)s|@\w+@"
)
_PLACEHOLDER_WORDS = frozenset({
    "your", "here", "change", "changeme", "changeit", "changethis", "replace", "replaceme", "insert",
    "example", "placeholder", "todo", "tbd", "dummy", "sample", "redacted", "xxx", "needed", "required",
    "unused", "none", "empty",
})  # fmt: skip
# What people type where a password is asked for and none is needed.
_DUMMY_PASSWORDS = frozenset({
    "anything", "something", "whatever", "nothing", "password", "passwd", "pass", "pwd", "secret", "token",
    "key", "apikey", "default", "development", "dev", "staging", "production", "local", "localhost", "test",
    "testing", "fake", "demo", "admin", "root", "guest", "user", "foo", "bar", "postgres", "postgresql",
    "mysql", "mariadb", "redis", "mongo", "minioadmin", "docker", "ollama", "lmstudio", "lm-studio",
    "x-oauth-basic", "my", "app", "api", "db",
})  # fmt: skip


def split_name(text: str) -> list[str]:
    """The words and numbers of a name such as `apiKey2` or `API_KEY_2`."""
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text)


def is_word(text: str) -> bool:
    """Whether `text` reads as one word of some language. It is a guess, and uses no dictionary."""
    if not text.isalpha() or text not in (text.lower(), text.upper(), text.capitalize()):
        return False
    word = text.lower()
    if len(word) > (_MAX_CHARS_WITH_COMMON_ENDING if word.endswith(_COMMON_ENDINGS) else _MAX_WORD_CHARS):
        return False
    # Real words seldom have six consonants in a row, or these runs of rare letters.
    return not re.search(r"[b-df-hj-np-tv-xz]{6}|q[b-df-hj-kmnp-tv-xz]{2}|[jqxz]{3}", word)


def looks_random(text: str) -> bool:
    """Whether `text` changes between capitals, small letters and digits as often as a generated key does."""
    pieces = split_name(text)
    return len(pieces) >= 5 and sum(map(len, pieces)) / len(pieces) < _MAX_MEAN_PIECE_CHARS


def has_random_part(text: str, min_chars: int) -> bool:
    """Whether `text` has `min_chars` random letters and digits in a row."""
    return any(len(part) >= min_chars and looks_random(part) for part in re.findall("[A-Za-z0-9]+", text))


def is_path(value: str) -> bool:
    """Whether `value` is the path of a file, rather than a secret itself."""
    # A password, or a key in base64, can start with a slash.
    if re.fullmatch(r"[A-Za-z0-9+/=]{20,}|/[^/]+|.*[!#^&*?|<>].*", value) and looks_random(value):
        return False
    starts_as_path = re.match(r"(?:~|\.{1,2}|\$\w+|\$\{\w+\})?/|[A-Za-z]:[\\/]|\\\\", value)
    return bool(starts_as_path) or value.lower().endswith(_KEY_FILE_ENDINGS)


def is_common_name(value: str) -> bool:
    """Whether `value` is a name such as `test_password`, which code is likely to use too."""
    separator = "-" if value.lower().startswith(("test-", "fake-")) else "_"
    return _DUMMY_PASSWORDS.issuperset(value.lower().split(separator))


def is_stand_in_for(name: str, value: str) -> bool:
    """Whether `value` only says what it is, as in JWT_SECRET=jwt_secret, or names another variable."""
    words = [piece.lower() for piece in split_name(value)]
    if not re.fullmatch(r"[A-Za-z_-]+", value) or not all(map(is_word, words)):
        return False
    is_variable = value.isupper() and "_" in value
    return is_variable or _DUMMY_PASSWORDS.union(map(str.lower, split_name(name))).issuperset(words)


def is_made_of_words(value: str) -> bool:
    """Whether `value` reads as a name in code or a file's name, as `session_id` and `data/a.csv` do."""
    parts = re.split("[-_./:]", value)
    return len(parts) <= _MAX_WORDS_IN_NAME and all(map(is_word, parts))


def is_placeholder(value: str) -> bool:
    """Whether `value` stands for a secret, as `changeme`, `your-key-here`, `<token>` and `${TOKEN}` do."""
    if len(set(value)) <= 1 or value.lower() in _DUMMY_PASSWORDS:
        return True
    if has_random_part(value, 10):
        return False
    if re.fullmatch(_VARIABLE_REFERENCE, value) or re.search(r"xxxx|XXXX|\*\*\*|\.\.\.|…", value):
        return True
    pieces = [piece.lower() for piece in split_name(value)]
    return not _PLACEHOLDER_WORDS.isdisjoint(pieces) and all(map(is_word, pieces))
