"""JSON: an object with shape, axes and data, or on input also a bare nested list."""

from __future__ import annotations

import json
from typing import Any

import orjson

from poolconv.deferred import Array, np
from poolconv.errors import DataError, excerpt
from poolconv.formats.arrays import exact_numbers, result_shape, rounds_as_float
from poolconv.formats.saving import Output
from poolconv.formats.text import large_json
from poolconv.formats.text.marks import STORED_LOOKS, Appearance
from poolconv.formats.text.numerals import printed_rows, to_float
from poolconv.formats.text.write import channel_strips
from poolconv.model.axes import crossed
from poolconv.model.grid import Grid
from poolconv.model.spec import EXACT_FLOAT64, LARGEST_WHITE
from poolconv.settings import Settings

_LARGEST_PARSED_WHOLE = 1 << 20  # characters
_AXES = {2: "hw", 3: "chw", 4: "nchw"}
_NOT_FINITE = (b"null", b'"Infinity"', b'"-Infinity"')


class InvalidError(DataError):
    """The text is not JSON at all."""


def parse(texts: list[str], settings: Settings) -> Grid:
    found = large_json.parse(texts) if sum(map(len, texts)) > _LARGEST_PARSED_WHOLE else None
    if found and not _facts(found[0])["data"]:
        return _grid(_facts(found[0]), found[1], settings)
    text = "".join(texts)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        document = _parse_exactly(text)
    facts = _facts(document)
    values = _numbers(facts["data"])
    if (np.isfinite(values) & (np.abs(values) >= EXACT_FLOAT64)).any():
        cells = np.array(_facts(_parse_exactly(text))["data"], object).flat
        values = exact_numbers(
            values, {i: cell for i, cell in enumerate(cells) if type(cell) is int and rounds_as_float(cell)}
        )
    return _grid(facts, values, settings)


def _grid(facts: dict[str, Any], values: Array, settings: Settings) -> Grid:
    shape, axes, white = facts.get("shape", list(values.shape)), facts.get("axes"), facts.get("white")
    axes = axes.strip().lower() or None if isinstance(axes, str) else axes
    if not isinstance(shape, list) or [to_float(str(size)) for size in shape] != list(values.shape):
        raise DataError(f"its shape is {excerpt(str(shape))}, but its data is {list(values.shape)}")
    if axes is not None and (axes not in (*_AXES.values(), "hwc", "nhwc") or len(axes) != values.ndim):
        raise DataError(f"its axes are {excerpt(repr(axes))}, but must be hw, chw or nchw, to match its data")
    if white is not None and not (type(white) in (int, float) and 0 < white < LARGEST_WHITE):
        raise DataError(f"its white is {excerpt(repr(white))}, but must be a number above 0")
    layout = settings.layout if axes is None else "hwc" if axes.endswith("c") else "chw"
    look = facts.get("look", "plain")
    if look not in ("plain", *STORED_LOOKS):
        raise DataError(f"its look is {excerpt(repr(look))}, but must be {' or '.join(STORED_LOOKS)}")
    lengths = facts.get("stack")
    grid = Appearance(white, facts.get("alpha") is True, look, lengths if isinstance(lengths, dict) else {}).grid(
        values, layout
    )
    # A picture has as many axes as it needs, whichever way it arrives.
    return grid if white is None else grid._replace(meta=grid.meta.with_origin(array_axes=2))


def _parse_exactly(text: str) -> Any:
    """The slower parser takes the NaN that Python writes, and keeps whole numbers of any size."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidError(f"line {error.lineno}, column {error.colno}: it is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise DataError("its JSON is nested too deeply: a grid has 2 to 4 axes") from None
    except ValueError:
        raise DataError("it has a number that is too large for float64") from None


def _facts(document: Any) -> dict[str, Any]:
    facts = (
        {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {"data": document}
    )
    if not isinstance(facts.get("data"), list):
        raise DataError('its JSON has no list named "data"', 'it must be a nested list, or {"data": [[1, 2], [3, 4]]}')
    return facts


def _numbers(data: list[Any]) -> Array:
    shape: list[int] = []
    first: Any = data
    while isinstance(first, list):
        if len(shape) == 4:
            raise DataError("its JSON is nested too deeply: a grid has 2 to 4 axes")
        shape.append(len(first))
        first = first[0] if first else None
    try:
        if isinstance(first, str) and to_float(first) is None:
            raise ValueError
        return np.array(data, np.float64)
    except (ValueError, TypeError, OverflowError):
        return np.array(_checked(data, shape, "data"), np.float64)


def _checked(item: Any, shape: list[int], where: str) -> Any:
    """The slow way, which knows every spelling of a number and says where a fault is."""
    if shape:
        if not isinstance(item, list) or len(item) != shape[0]:
            raise DataError(
                f"{where} is not a list of {shape[0]}, as the first at its level is", "rows must be of one length"
            )
        return [_checked(each, shape[1:], f"{where}[{index}]") for index, each in enumerate(item)]
    value = None if isinstance(item, list | dict) else to_float(str(item))
    if value is None or (type(item) is int and item.bit_length() > 1023):
        shown = type(item).__name__ if isinstance(item, list | dict) else excerpt(repr(item), 40)
        raise DataError(f"{where} is {shown}, not a number that float64 holds")
    return value


def write(grid: Grid, output: Output) -> None:
    spec = grid.uniform("JSON needs them alike")
    shape, decimals = result_shape(grid, spec, "chw"), output.settings.decimals
    facts = {**output.facts, "shape": shape, "axes": _AXES[len(shape)]}
    facts["pipeline"] = facts.pop("pipeline", [])
    if spec.white:
        facts["white"] = int(spec.white) if spec.white % 1 == 0 else spec.white
    if spec.white or spec.alpha:
        facts["alpha"] = spec.alpha
    if spec.look in STORED_LOOKS:
        facts["look"] = spec.look
    if lengths := crossed(grid.axes):
        facts["stack"] = lengths
    lead = json.dumps(facts)[:-1].encode() + b', "data": ' + b"[" * len(shape)
    for frame in grid.frames:
        for strips in channel_strips(frame, output):
            for rows in (text for strip in strips for text in printed_rows(strip, b",", decimals, _NOT_FINITE)):
                output.file.write(lead + rows[:-1].replace(b",", b", ").replace(b"\n", b"], ["))
                lead = b"], ["
            lead = b"]], [["
        lead = b"]]], [[["
    output.file.write(b"]" * len(shape) + b"}\n")
