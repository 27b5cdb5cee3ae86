"""--suffix: results that may lie among their inputs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from poolconv.batch.inputs import Input
from poolconv.batch.journal import Journal
from poolconv.formats.registry import OME, stem_of


def with_suffix(path: str, suffix: str) -> str:
    stem = _bare_stem(path)
    return stem + suffix + path[len(stem) :]


def without_results(items: Sequence[Input], output_folder: str, suffix: str) -> list[Input]:
    """A result has the suffix, and is on record. Its name alone would not tell it from an original."""
    real_folder = cache(os.path.realpath)
    made, top = Journal(output_folder, "").names(), os.path.join(real_folder(output_folder), "")

    def is_result(path: str) -> bool:
        folder, name = os.path.split(path)
        return _bare_stem(name).endswith(suffix) and os.path.join(real_folder(folder), name).removeprefix(top) in made

    return [item for item in items if not is_result(item.path)]


def _bare_stem(path: str) -> str:
    """Without the .ome of .ome.tif either."""
    stem = stem_of(path)
    return stem[: -len(OME)] if f"{stem}.".lower().endswith(f".{OME}") else stem
