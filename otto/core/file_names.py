"""Compares file names as they look on screen, where a no-break space and a space are the same."""

import unicodedata

from otto.core.text import well_formed

# Each key is plain text, and its value holds the characters that look like that text.
_LOOKALIKES = {
    " ": "\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'": "\u2018\u2019\u201b\u02bc\u2032\u00b4",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "...": "\u2026",
    "~": "\u301c\uff5e",
    "(": "\uff08",
    ")": "\uff09",
    ":": "\uff1a\ua789\u2236",
    "\u03bc": "\u00b5",
    # These characters are invisible, as marks of text direction and joiners are.
    "": (
        "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c"
        "\u2060\u2066\u2067\u2068\u2069\ufe0e\ufe0f\ufeff"
    ),
}
_TO_PLAIN = {ord(char): plain for plain, chars in _LOOKALIKES.items() for char in chars}


def lookalike_key(name: str) -> str:
    """A form that look-alike names share. It is for comparing them, and is never a path to open."""
    return name if name.isascii() else unicodedata.normalize("NFC", well_formed(name).translate(_TO_PLAIN))
