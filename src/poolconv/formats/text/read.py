"""Text in. Its first characters tell JSON, printed arrays, and ESRI's and Surfer's grids from plain rows."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from poolconv.deferred import Array
from poolconv.errors import DataError
from poolconv.formats.arrays import from_array
from poolconv.formats.decoding import as_text
from poolconv.formats.registry import FORMATS
from poolconv.formats.text import marks
from poolconv.formats.text.dialect import Dialect, detect
from poolconv.formats.text.head import Head, find_head
from poolconv.formats.text.layout import arrange, shaped
from poolconv.formats.text.rows import read_table
from poolconv.formats.text.runs import Run, runs_of
from poolconv.formats.text.sample import take_sample
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_ESRI = r"(?im)^[ \t]*(ncols|nrows|[xy]ll(corner|center)|cellsize)\s+\S+\s*\n\s*(ncols|nrows|[xy]ll|cellsize)"


def read(file: BinaryIO, settings: Settings) -> Grid:
    text = as_text(file)
    try:
        return _read_text(runs_of(text), settings)
    finally:
        text.detach()  # the file is not ours to close


def _read_text(runs: Iterator[Run], settings: Settings) -> Grid:
    first = next(runs, Run(1, "\n"))
    runs, start = chain([first], runs), first.text[:4096]
    if "\0" in start or (len(start) > 17 and sum(map(start.count, "\1\2\3\4\5\6\16\17\20\21")) > 2):
        names = ", ".join(format.name for format in FORMATS.values() if not format.is_text)
        raise DataError(
            "it is neither text nor in a format that poolconv reads", f"those are text grids, JSON, {names}"
        )
    if "[" in start or "{" in start:
        from poolconv.formats.text import bracketed

        if bracketed.begins(first.text):
            return bracketed.read(runs, settings)
    if "nrows" in start.lower() and (found := re.search(_ESRI, start)):
        return _read_esri(first.text, start.count("\n", 0, found.start()), runs, settings)
    if start.split(None, 1)[:1] == ["DSAA"]:
        return _read_surfer(first.text, runs, settings)
    return _read_rows(first, runs, settings)


def _read_rows(first: Run, runs: Iterator[Run], settings: Settings) -> Grid:
    if settings.shape:
        check_cells(math.prod(settings.shape), settings.max_cells, "a grid of that shape")
    sample = take_sample(runs, settings.skip_rows or 0)
    dialect, is_own = detect(sample, settings), marks.is_own(first.text[:4096])
    head = find_head(sample, dialect, settings, is_own)
    appearance = marks.read_appearance(first.split_before(head.first_line)[0].text)
    table = read_table(chain(sample.runs, runs), dialect, head, settings)
    return arrange(table, appearance, settings, is_own)


def _read_esri(head: str, titles: int, runs: Iterator[Run], settings: Settings) -> Grid:
    from poolconv.formats.text import esri

    values, meta = _below_header(*esri.parse_header(head, titles), runs, settings)
    if values.dtype.kind != "f" and not (values == meta.nodata.value).any():
        meta = meta._replace(nodata=meta.nodata._replace(applied=True))  # which spares large whole numbers a float
    return from_array(values, "chw")._replace(meta=meta)


def _read_surfer(head: str, runs: Iterator[Run], settings: Settings) -> Grid:
    from poolconv.formats.text import surfer

    values, meta = _below_header(*surfer.parse_header(head), runs, settings)
    return from_array(surfer.north_up(values), "chw")._replace(meta=meta)


def _below_header(
    shape: tuple[int, int], meta: Meta, lines: int, runs: Iterator[Run], settings: Settings
) -> tuple[Array, Meta]:
    check_cells(math.prod(shape), settings.max_cells, "a grid of that shape")
    # Only white space separates the cells, so a comma can only be a decimal one.
    settings = settings._replace(shape=shape, decimal_comma=True, read=None)
    table = read_table(runs, Dialect(), Head(lines + 1, lines), settings)
    return shaped(table.exact(), table.blocks, shape), meta.assuming(*table.notes)
