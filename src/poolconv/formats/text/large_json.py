"""The data of a large JSON document, a piece at a time: parsed whole, it would take ten times the array's memory.
Whatever is unusual is declined, and left to the parser of whole documents."""

from __future__ import annotations

import math
import re
from typing import Any

import orjson

from poolconv.deferred import Array, np
from poolconv.formats.text import quick
from poolconv.formats.text.runs import count_of

_BEFORE_DATA = r'\s*(?:\{[^{]*?"data"\s*:\s*)?(?=\[)'
_LONGEST_WITHOUT_A_COMMA = 10_000
_BRACKETS_AS_LINE_BREAKS = str.maketrans("[],\n", "\n\n  ")
_NOT_BRACKETS = bytes(code for code in range(256) if code not in b"[]")


def parse(texts: list[str]) -> tuple[Any, Array] | None:
    """The document with an empty list for its data, and the data."""
    start = re.match(_BEFORE_DATA, texts[0])
    if not start:
        return None
    texts = [texts[0][start.end() :], *texts[1:]]
    texts, last = texts[:-2], "".join(texts[-2:])  # the very last may be too short to hold the end of the data
    end = re.split(r'["}]', last, maxsplit=1)[0].rfind("]") + 1
    try:
        document = orjson.loads(f"{start[0]}[]{last[end:]}")
    except orjson.JSONDecodeError:
        return None
    values = _nested_numbers([*texts, last[:end]])
    return None if values is None else (document, values)


def _nested_numbers(texts: list[str]) -> Array | None:
    buffer, brackets, held = bytearray(), bytearray(), ""
    before_bracket = []  # for each bracket, how many numbers precede it
    commas = 0
    for text in texts:
        text = held + text
        end = max(text.rfind(","), text.rfind("]")) + 1
        text, held = text[:end], text[end:]
        if len(held) > _LONGEST_WITHOUT_A_COMMA:
            return None
        if "a" in text or "A" in text or "D" in text:  # nan, NA and 1D3, which grids may have but JSON may not
            return None
        lines = (text.replace("null", "nan") if "n" in text else text).translate(_BRACKETS_AS_LINE_BREAKS) + "\n"
        parsed = quick.as_list(lines, None, only_json=True)
        if not parsed:
            return None
        before_bracket.append(len(buffer) // 8 + np.cumsum(parsed.counts[:-1]))
        brackets += text.encode().translate(None, _NOT_BRACKETS)
        commas += count_of(",", text)
        buffer += parsed.values.data
    values = np.frombuffer(buffer)
    shape = _shape(bytes(brackets), np.diff(np.concatenate(before_bracket)))
    is_whole = shape and math.prod(shape) == len(values) == commas + 1 and not held
    return values.reshape(shape) if is_whole else None


def _shape(brackets: bytes, between: Array) -> list[int]:
    """From the brackets alone and how many numbers stand between each two; empty unless they make a box."""
    axes = len(brackets) - len(brackets.lstrip(b"["))
    if not 1 <= axes <= 4 or len(brackets) == axes:
        return []
    shape, inner = [int(between[axes - 1])], b"[]"
    for depth in range(axes - 2, -1, -1):
        end = brackets.find(b"]" * (axes - depth)) + axes - depth
        shape.insert(0, (end - depth - 2) // len(inner))
        inner = b"[" + inner * shape[0] + b"]"
    codes = np.frombuffer(brackets, np.uint8)
    is_row = (codes[:-1] == ord("[")) & (codes[1:] == ord("]"))
    return shape if inner == brackets and (between == is_row * shape[-1]).all() else []
