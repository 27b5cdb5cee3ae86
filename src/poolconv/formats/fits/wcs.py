"""A header's world coordinate systems, and how their cards follow the stages.

The cards are changed in place rather than written anew by astropy.wcs, which would restate them in other terms.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from poolconv.model.placement import Track

# A letter at the end marks an alternative system.
_OF_AN_AXIS = re.compile(
    r"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|CNAME|CRDER|CSYER|CZPHS|CPERI|LTV|PV|PS)(\d+)(_\d+)?([A-Z]?)"
)
_OF_A_MATRIX = re.compile(r"(PC|CD|LTM)(\d+(?=_)|00\d)_?(\d+)([A-Z]?)")
_POLYNOMIAL = re.compile(r"([AB])P?_(\d+)_(\d+)")  # SIP's distortion, in pixels from CRPIX
_COUNT = re.compile(r"WCSAXES[A-Z]?|WCSDIM")
_GENERAL = re.compile(r"(WCSNAME|LONPOLE|LATPOLE)[A-Z]?|[AB]P?_(ORDER|DMAX)|WAT\d_\d+")
_TABLES = re.compile(r"D2IM.*|AXISCORR|NPOLEXT")  # they lie in other units of the file
_CORRECTIONS = re.compile(r"C[PQ](DIS|ERR)\d+[A-Z]?|D[PQ]\d+[A-Z]?(\..*)?")
# The Digitized Sky Survey's plate solution.
_PLATE = re.compile(r"AMD(RE)?[XY]\d+|PPO\d|CNPIX[12]|[XY]PIXELSZ|PLT(RA[HMS]|DEC(SN|[DMS]))")
_KINDS = (_OF_AN_AXIS, _OF_A_MATRIX, _POLYNOMIAL, _COUNT, _GENERAL, _TABLES, _CORRECTIONS, _PLATE)


def is_part(keyword: str) -> bool:
    return any(kind.fullmatch(keyword) for kind in _KINDS)


def remove(header: Any, *kinds: re.Pattern[str]) -> bool:
    """Removes the cards of these kinds, or by default all of the WCS. Says whether there were any."""
    found = [index for index, key in enumerate(header) if any(kind.fullmatch(key) for kind in kinds or _KINDS)]
    for index in reversed(found):
        del header[index]
    return bool(found)


def needs_tables(header: Any) -> bool:
    return any(key.startswith("CTYPE") and str(header[key]).endswith("-TAB") for key in header)


def remove_corrections(header: Any, moved: bool) -> bool:
    """Removes the distortions that are left behind with their tables, or that cannot follow cells that moved."""
    looked_up = any(re.match(r"C[PQ]DIS", key) and str(header[key]).lower() == "lookup" for key in header)
    kinds = [_TABLES, _CORRECTIONS, _PLATE] if moved else [_TABLES, _CORRECTIONS] if looked_up else [_TABLES]
    return remove(header, *kinds)


def axes_in(header: Any) -> set[int]:
    return {number for key in header for number in _axes_of(key)}


def joins(header: Any, axis: int) -> bool:
    """Whether the matrix mixes this axis with another."""
    return any(axis in (axes := _axes_of(key)) and len(set(axes)) > 1 and header[key] for key in header)


def _axes_of(keyword: str) -> tuple[int, ...]:
    if found := _OF_A_MATRIX.fullmatch(keyword):
        return int(found[2]), int(found[3])
    return (int(found[2]),) if (found := _OF_AN_AXIS.fullmatch(keyword)) else ()


def follow(header: Any, tracks: Mapping[int, Track]) -> None:
    """Restates each system for cells that lie along `tracks`, by FITS axis, among the old ones."""
    moved = {axis: track for axis, track in tracks.items() if (track.edge, track.step) != (0, 1)}
    _state_defaults(header, moved)

    def step(axis: int) -> float:
        return moved[axis].step if axis in moved else 1

    for key in dict.fromkeys(header) if moved else ():
        if found := _OF_A_MATRIX.fullmatch(key):
            row, column = step(int(found[2])), step(int(found[3]))
            # CDELT takes each axis's own step, so PC is left with what differs between two. LTM maps the other way.
            header[key] = float(header[key]) * {"CD": column, "PC": column / row, "LTM": 1 / row}[found[1]]
        elif found := _POLYNOMIAL.fullmatch(key):
            gain = step(1) ** int(found[2]) * step(2) ** int(found[3])
            header[key] = float(header[key]) * gain / step(1 if found[1] == "A" else 2)
        elif key in ("A_DMAX", "B_DMAX"):
            header[key] = float(header[key]) / step(1 if key == "A_DMAX" else 2)
        elif (found := _OF_AN_AXIS.fullmatch(key)) and (track := moved.get(int(found[2]))):
            if found[1] in ("CRPIX", "LTV"):  # pixel 1 reaches from 0.5 to 1.5
                header[key] = (float(header[key]) - 0.5 - track.edge) / track.step + 0.5
            elif found[1] == "CDELT":
                header[key] = float(header[key]) * track.step


def _state_defaults(header: Any, axes: Mapping[int, Track]) -> None:
    """Adds the cards that were left out for having their default value, since they are about to lose it."""
    cards = [found for key in header if (found := _OF_AN_AXIS.fullmatch(key) or _OF_A_MATRIX.fullmatch(key))]
    for found in cards:
        letter = found[4]
        for axis in axes:
            if found[1] in ("LTV", "LTM"):  # IRAF's link to the detector's own pixels
                header.setdefault(f"LTV{axis}", 0.0)
                header.setdefault(f"LTM{axis}_{axis}", 1.0)
            elif axis <= 2 or axis in _axes_of(found[0]):
                header.setdefault(f"CRPIX{axis}{letter}", 0.0)
                if not any(each[1] == "CD" and each[4] == letter for each in cards):
                    header.setdefault(f"CDELT{axis}{letter}", 1.0)


def renumber(header: Any, numbers: Mapping[int, int]) -> None:
    """Gives each axis its new number, and removes the cards of any that has none."""
    if all(numbers.get(axis) == axis for axis in axes_in(header)):
        return
    remove(header, _COUNT)  # by default it is the highest number in use
    renamed = []
    for key in dict.fromkeys(header):
        axes = _axes_of(key)
        if all(numbers.get(axis) == axis for axis in axes):
            continue
        content = header[key], header.comments[key]
        header.remove(key, remove_all=True)
        if not all(axis in numbers for axis in axes):
            continue
        if found := _OF_A_MATRIX.fullmatch(key):
            renamed.append((f"{found[1]}{numbers[axes[0]]}_{numbers[axes[1]]}{found[4]}", *content))
        elif found := _OF_AN_AXIS.fullmatch(key):
            renamed.append((f"{found[1]}{numbers[axes[0]]}{found[3] or ''}{found[4]}", *content))
    header.extend(renamed)


def add_plain_axis(header: Any, axis: int) -> None:
    """Beside a CD matrix, an axis without an entry would make it singular."""
    remove(header, _COUNT)
    letters = {found[4] for key in header if (found := _OF_A_MATRIX.fullmatch(key)) and found[1] == "CD"}
    header.update({f"CD{axis}_{axis}{letter}": 1.0 for letter in sorted(letters)})
