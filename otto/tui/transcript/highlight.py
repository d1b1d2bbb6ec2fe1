"""Syntax highlighting for code in the transcript, in the current theme's colours."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import (
    Comment,
    Generic,
    Keyword,
    Literal,
    Name,
    Operator,
    String,
    _TokenType,
    is_token_subtype,
)
from pygments.util import ClassNotFound
from rich.text import Text

from otto.tui.styles import NamedStyles

_STYLE_NAMES_BY_TOKEN = (
    (Comment, "thought"),
    (Keyword, "secondary"),
    (Operator.Word, "secondary"),
    (String, "success"),
    (Literal, "accent"),
    (Name.Function, "primary"),
    (Name.Class, "warning"),
    (Name.Builtin, "primary"),
    (Name.Decorator, "accent"),
    (Name.Tag, "primary"),
    (Name.Attribute, "warning"),
    (Name.Variable, "accent"),
    (Generic.Inserted, "success"),
    (Generic.Deleted, "error"),
    (Generic.Heading, "heading"),
    (Generic.Subheading, "primary"),
    (Generic.Prompt, "muted"),
)


def highlight(code: str, language: str, styles: NamedStyles) -> Text:
    """Colour the code. `language` is a lexer's name or a file name. Unknown languages stay plain."""
    lexer = _lexer(language)
    text = Text(code)
    if lexer is None:
        return text
    for start, token, value in lexer.get_tokens_unprocessed(code + "\n"):
        if style := _style_name(token):
            text.stylize(styles[style], start, start + len(value))
    return text


def warm_up() -> None:
    """Create the two lexers that tool calls use, ahead of time, because a new lexer compiles its patterns."""
    for language in ("bash", "python"):
        _lexer(language)


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    if not language:
        return None
    try:
        return get_lexer_for_filename(language) if "." in language else get_lexer_by_name(language)
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _style_name(token: _TokenType) -> str:
    return next((style for kind, style in _STYLE_NAMES_BY_TOKEN if is_token_subtype(token, kind)), "")
