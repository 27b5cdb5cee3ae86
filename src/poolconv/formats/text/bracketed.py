"""Text that begins with a bracket: JSON, or an array as a program prints it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from poolconv.errors import DataError
from poolconv.formats.text.runs import Run, count_of
from poolconv.model.grid import Grid
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_JSON = r'\s*(\{\s*["}]|\[\s*([]["]|(-?[\d.][\d.eE+-]*|null|NaN|-?Infinity)\s*[],]))'
# After an optional `x =` or `array(`: two opening brackets, or numbers in brackets with no other text beside them.
_PRINTED = (
    r"\s*(?:\w+\s*=\s*)?(?:[\w.]+\(\s*(?=\[)|(?=[\[{]\s*[\[{]|\[(?!,)[-+\d\s.,eEnaNiIf]+(?:;|\][\s,;]*(?:\[|$))))"
)
_MOST_CHARACTERS_A_CELL = 256  # with indentation
_LONGEST_FRAME_END = 200  # characters: three closing brackets, each on an indented line
_OTHER_COMMAS, _OTHER_CHARACTERS = 1000, 32_000_000  # in the keys beside JSON's data


def begins(text: str) -> bool:
    return bool(re.match(_JSON, text) or re.match(_PRINTED, text))


def read(runs: Iterator[Run], settings: Settings) -> Grid:
    """A list that is not JSON may still be a printed array."""
    from poolconv.formats.text import json_grid, printed

    texts = _all_texts(runs, settings)
    array = re.match(_PRINTED, texts[0])
    try:
        if not array or re.match(_JSON, texts[0]):
            return json_grid.parse(texts, settings)
    except json_grid.InvalidError:
        if not array:
            raise
    return printed.parse("".join(texts), array.end(), settings)


def _all_texts(runs: Iterator[Run], settings: Settings) -> list[str]:
    """Stops once a frame is plainly over the limit, going by the commas or spaces between its cells."""
    frame_end = re.compile(r"\]\s*\]" if settings.layout == "nhw" else r"\]\s*\]\s*\]")
    texts, cells, in_frame, characters, tail = [], 0, 0, 0, ""
    for run in runs:
        count = count_of(",", run.text) or len(run.text.split())
        in_frame = 0 if frame_end.search(tail + run.text) else in_frame + count
        cells, characters, tail = cells + count, characters + len(run.text), run.text[-_LONGEST_FRAME_END:]
        check_cells(in_frame - _OTHER_COMMAS, settings.max_cells, "so far, it")
        if characters > _MOST_CHARACTERS_A_CELL * cells + _OTHER_CHARACTERS:
            raise DataError(f"its first {characters:,} characters hold hardly any numbers")
        texts.append(run.text)
    return texts
