"""Numbers and flags as people spell them."""

import re
from decimal import Decimal
from typing import Literal

DecimalMark = Literal[".", ","]

SCALES = {
    word: 1000**power
    for power, words in enumerate(("thousand k", "million mn m", "billion bn"), 1)
    for word in words.split()
}
"""What a word after a number multiplies it by."""

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|TRY"
UNIT = rf"(?:(?:US|[ACRS]|CA|AU|NZ|HK)?\$|[€£¥₹₩₽₺₪%]|{_CODES}|kr\.?|zł|Kč|Fr\.)"
_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "kr.": "kr", "Fr.": "CHF"}
_NUMBER = re.compile(
    rf"(?P<sign>[-+])? ?(?P<before>{UNIT})? ?(?P<inner>[-(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<exponent>[eE][-+]\d{1,3}|(?<=[.,]\d)[eE]\d\d?)?"
    rf"(?:[.,]-|(?P<trailing>-)|(?P<closing>\)))? ?(?P<after>{UNIT})?"
)
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("9") + 1)}
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"} | _FULL_WIDTH)
_DIGITS = {
    # In India, groups above the thousands have two digits.
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other}' ])(?:\d{{3}}(?P=gap))*\d{{3}}"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](?P<fraction>\d+))?"
    )
    for mark, other in (".,", ",.")
}
_CODE = re.compile(r"0\d+|\d{16,}|\+\d[\d ]{8,}|0\d*(?: \d+)+")
_LONGEST = 60
_LARGEST = Decimal("1e300")

_YES = "yes y true t ja j wahr oui vrai sí si sì sim verdadero vero waar ✓ ✔ ☑"
_NO = "no n false f nein falsch non faux não nee falso onwaar ✗ ✘ ☐"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def number_readings(text: str) -> dict[str, int | float]:
    """The value under each decimal mark that can read the text. "15%" is 15."""
    match = _match(text)
    if match is None:
        return {}
    negative = text.startswith("(") or match["sign"] == "-" or match["inner"] or match["trailing"]
    readings: dict[str, int | float] = {}
    for mark, form in _DIGITS.items():
        digits = form.fullmatch(match["digits"])
        if digits and mark not in digits["whole"]:
            whole = re.sub(r"\D", "", digits["whole"])
            value = Decimal(
                f"{'-' if negative else ''}0{whole}.{digits['fraction'] or 0}{match['exponent'] or ''}"
            )
            if abs(value) < _LARGEST:
                readings[mark] = int(value) if value == int(value) else float(value)
    if match["before"] in ("$", "US$", "£") and "," in match["digits"] and "." in readings:
        return {".": readings["."]}  # Nobody means a dollar and a fifth by "$1,200".
    return readings


def unit_of(text: str) -> str | None:
    """In one spelling for a currency's sign and its code."""
    unit = (match["before"] or match["after"]) if (match := _match(text)) else None
    return unit and _SIGNS.get(unit, unit)


def is_code(text: str) -> bool:
    """Digits that would lose something as a number: an id with leading zeros, a long one, a phone number."""
    return _CODE.fullmatch(text) is not None


def read_flag(text: str, *, loosely: bool = False) -> bool | None:
    """`loosely` is for a column that is known to hold flags."""
    word = text.lower()
    return _FLAGS.get(word, {"1": True, "x": True, "0": False}.get(word) if loosely else None)


def _match(text: str) -> re.Match[str] | None:
    if len(text) > _LONGEST:
        return None
    bare = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    match = _NUMBER.fullmatch(bare.translate(_PLAIN))
    return match if match and (match["inner"] == "(") == bool(match["closing"]) else None
