"""How FITS stores a grid, as far as the reader and the writer must agree."""

from __future__ import annotations

import re
from collections.abc import Sequence

from poolconv.deferred import Array, DType, np
from poolconv.model.axes import Axes, Axis

BLOCK_BYTES = 2880
STORED_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}  # by BITPIX
# The other integer types are stored as the type of their size, with a BZERO that shifts its range onto theirs.
ZEROS = {"int8": -(2**7), "uint16": 2**15, "uint32": 2**31, "uint64": 2**63}
# poolconv's own cards, since FITS has no word for a picture: axis 3 is this many channels, white, and alpha.
CHANNELS, WHITE, ALPHA = "POOLCHAN", "POOLWHIT", "POOLALPH"
STORAGE_CARDS = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|N?EXTEND|[PG]COUNT|INHERIT|BSCALE|BZERO|Z?BLANK|CHECKSUM|DATASUM|"
    f"{CHANNELS}|{WHITE}|{ALPHA}"
)


def shifted(values: Array, dtype: DType) -> Array:
    """Between the signed and the unsigned type of one size, either way: adding BZERO only flips the top bit."""
    bits = values.view(f"u{dtype.itemsize}")
    return (bits ^ bits.dtype.type(1 << (8 * dtype.itemsize - 1))).view(dtype)


def frame_axes(lengths: Sequence[int]) -> tuple[Axes, list[int]]:
    """For the lengths of FITS axes 3 and up: the axes of the frames, and the FITS number of each.

    Two axes are told apart as t and z. More run as one, which has no number.
    """
    long = [(number, length) for number, length in enumerate(lengths, 3) if length > 1][::-1]
    if len(long) > 2:
        return (), []
    names = ("t", "z") if len(long) == 2 else ("",)
    axes = tuple(Axis(name, length) for name, (_, length) in zip(names, long, strict=False))
    return axes, [number for number, _ in long]


def native(bitpix: int) -> DType:
    return np.dtype(STORED_TYPES[bitpix]).newbyteorder("=")
