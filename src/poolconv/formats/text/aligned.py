"""Numbers in one fixed format, as C's %4d and Fortran's E15.7 write them. Their digits stand in columns, so each
column is read for all numbers at once.

Up to 15 digits make a whole number that float64 holds exactly, as it does each power of ten up to the 22nd. One
division or product then rounds correctly, and so gives what float() does.
"""

from __future__ import annotations

import re

from poolconv.deferred import Array, np

_FIELD = r" {0,40}[-+]?(?=\.?\d)\d{0,15}(\.\d{1,15})?([eED][-+]\d\d)?"
_MOST_DIGITS = 15
_TENS = [float(10**power) for power in range(23)]
_ZERO, _MINUS, _PLUS, _SPACE, _NEWLINE = b"0-+ \n"


def read(text: str, separator: str | None) -> Array | None:
    """A row for each of these whole lines, or None unless every number has the first one's width and form."""
    length, first = text.index("\n") + 1, re.match(_FIELD, text)
    if not first or len(text) % length or not text.isascii():
        return None
    if (columns := _columns(text, length, first.end(), separator)) is None:
        return None
    fraction, exponent = first.groups("")
    point, letter = (len(columns) - len(tail) for tail in (fraction + exponent, exponent))
    marks = [(columns[place], part[0]) for place, part in ((point, fraction), (letter, exponent)) if part]
    if any((column != ord(mark)).any() for column, mark in marks):
        return None
    if not (wholes := _wholes(columns[:point], may_be_absent=bool(fraction))):
        return None
    digits, negative = wholes
    decimals = columns[point:letter][1:] - _ZERO
    if len(digits) + len(decimals) > _MOST_DIGITS or decimals.max(initial=0) > 9:
        return None
    powers = _exponents(*columns[letter + 1 :]) if exponent else np.zeros(1, np.int8)
    if powers is None or (values := _scaled(_joined([*digits, *decimals]), powers - len(decimals))) is None:
        return None
    if negative.any():
        values *= _signs(negative)
    return values.reshape(len(text) // length, -1)


def _columns(text: str, length: int, width: int, separator: str | None) -> Array | None:
    """Indexed (character, number). Fields are either joined by one separator, or each begin with a space."""
    lines = np.frombuffer(text.encode(), np.uint8).reshape(-1, length)
    if (lines[:, -1] != _NEWLINE).any():
        return None
    if length % (width + 1) == 0 and (lines[:, width : -1 : width + 1] == ord(separator or " ")).all():
        fields = lines.reshape(len(lines), -1, width + 1)[..., :-1]
    elif not separator and (length - 1) % width == 0 and (lines[:, :-1:width] == _SPACE).all():
        fields = lines[:, :-1].reshape(len(lines), -1, width)[..., 1:]
    else:
        return None
    return np.ascontiguousarray(fields.transpose(2, 0, 1)).reshape(fields.shape[2], -1)


def _wholes(columns: Array, may_be_absent: bool) -> tuple[Array, Array] | None:
    """The digits, with 0 for padding, and which numbers are negative; if each is spaces, maybe a sign, and digits."""
    digits = columns - _ZERO
    is_digit, is_space, is_minus = digits < 10, columns == _SPACE, columns == _MINUS
    if not (is_digit | is_space | is_minus | (columns == _PLUS)).all() or not (is_space[:-1] | is_digit[1:]).all():
        return None
    if not (may_be_absent or is_digit[-1].all()):
        return None
    digits *= is_digit.view(np.uint8)
    return digits[len(digits) - np.count_nonzero(is_digit.any(axis=1)) :], is_minus.any(axis=0)


def _exponents(sign: Array, tens: Array, units: Array) -> Array | None:
    tens, units, negative = tens - _ZERO, units - _ZERO, sign == _MINUS
    if max(tens.max(), units.max()) > 9 or not (negative | (sign == _PLUS)).all():
        return None
    return (10 * tens + units).view(np.int8) * _signs(negative)


def _signs(negative: Array) -> Array:
    return 1 - 2 * negative.view(np.int8)


def _joined(digits: list[Array]) -> Array:
    """The number that they spell. They merge in pairs from the right, in the narrowest type that holds the sums."""
    for scale in (np.uint8(10), np.uint16(100), np.uint32(10**4), np.float64(10**8)):
        odd = len(digits) % 2
        pairs = zip(digits[odd::2], digits[odd + 1 :: 2], strict=True)
        digits = digits[:odd] + [np.multiply(high, scale) + low for high, low in pairs]
    return digits[0].astype(np.float64, copy=False)


def _scaled(values: Array, powers: Array) -> Array | None:
    """The values times ten to these powers."""
    low, high = int(powers.min()), int(powers.max())
    if max(-low, high) >= len(_TENS):
        return None
    if low < 0:
        values /= np.take(_TENS, -powers, mode="clip")
    if high > 0:
        values *= np.take(_TENS, powers, mode="clip")
    return values
