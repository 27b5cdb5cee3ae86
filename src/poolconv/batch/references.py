"""Which file each input's result is compared with."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache

from poolconv.formats.registry import EXTENSIONS, extension_of, stem_of


class References:
    """One file for all inputs, or a folder that mirrors them."""

    def __init__(self, path: str) -> None:
        self.path, self.is_folder = path, os.path.isdir(path)
        self._grids_in = cache(_grids_by_stem)

    def of(self, relative: str) -> str:
        """The file of the same name or else, if there is just one, of the same name in another format."""
        if not self.is_folder:
            return self.path
        mirrored = os.path.join(self.path, relative)
        if os.path.lexists(mirrored):
            return mirrored
        folder, name = os.path.split(mirrored)
        others = self._grids_in(folder).get(stem_of(name), [])
        return os.path.join(folder, others[0]) if len(others) == 1 else mirrored


def _grids_by_stem(folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            if extension_of(name) in EXTENSIONS:
                found.setdefault(stem_of(name), []).append(name)
    return found
