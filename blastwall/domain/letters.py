"""Text without its case and accents, for comparing what people type with what is stored."""

import re
import unicodedata

# Letters that Unicode does not decompose.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i", "ħ": "h"}
)
# Only Latin, Greek and Cyrillic accents: in other scripts a combining mark makes another letter.
_ACCENTS = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    """Without case and accents, and with a plain apostrophe."""
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return plain.translate(_PLAIN).replace("\u2019", "'")
