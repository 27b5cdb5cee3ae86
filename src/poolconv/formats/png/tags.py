"""PNG's chunks for colour, density and EXIF, both ways."""

from __future__ import annotations

import struct

from zlib_ng import zlib_ng

from poolconv.formats.picture.colour import code_points, colour_of, made_profile, profile_for
from poolconv.formats.picture.density import whole_density
from poolconv.formats.picture.exif import EXIF_PREFIX, kept_exif
from poolconv.formats.picture.frames import picture_meta
from poolconv.formats.png.chunks import chunk
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.model.metadata import Colour, Meta, PixelSize

_LARGEST_PROFILE = 1 << 24
_ONLY_PIXELS = {b"IHDR", b"PLTE", b"tRNS"}
_FIXED_POINT = 100_000
_FULL_RANGE_RGB = b"\0\1"  # cICP's last two fields


def read_meta(bodies: dict[bytes, bytes]) -> tuple[Meta, bytes | None]:
    """The facts and the ICC profile, from the first chunk of each kind."""
    if bodies.keys() <= _ONLY_PIXELS:
        return Meta(), None
    icc = _profile(bodies[b"iCCP"]) if b"iCCP" in bodies else None
    unread = ["damaged colour profile"] if b"iCCP" in bodies and not icc else []

    def numbers(kind: bytes, layout: str) -> tuple[int, ...]:
        body = bodies.get(kind, b"")
        return struct.unpack(layout, body) if len(body) == struct.calcsize(layout) else ()

    points, gamma, intent = numbers(b"cICP", "BBxx"), numbers(b"gAMA", ">I"), numbers(b"sRGB", "B")
    if points and not bodies[b"cICP"].endswith(_FULL_RANGE_RGB):
        unread.append("tag for video levels")
    colour = Colour(
        profiled=bool(icc),
        gamma=gamma[0] / _FIXED_POINT or None if gamma else None,
        chromaticities=tuple(each / _FIXED_POINT for each in numbers(b"cHRM", ">8I")) or None,
        code_points=code_points(*points) if points else None,
        srgb_intent=intent[0] if intent else None,
    )
    across, down, metric = numbers(b"pHYs", ">IIB") or (0, 0, 0)
    meta = picture_meta(bodies.get(b"eXIf"), colour, PixelSize.of_density(across, down, "m" if metric else ""))
    return meta.with_origin(unread=tuple(unread)), icc


def _profile(body: bytes) -> bytes | None:
    try:
        return zlib_ng.decompressobj().decompress(body.partition(b"\0")[2][1:], _LARGEST_PROFILE)
    except zlib_ng.error:  # type: ignore[misc]
        return None  # the pixels are sound without it


def meta_chunks(grid: Grid, colours: int, output: Output) -> bytes:
    """All of these may come before the palette."""
    colour, bodies = colour_of(grid), {}
    if colour.code_points and colour.matters:
        bodies[b"cICP"] = bytes(min(point, 255) for point in colour.code_points) + _FULL_RANGE_RGB
    profile = profile_for(grid.spec, colour, colours, output) if grid.spec.icc else None
    if b"cICP" in bodies and not colour.profiled:
        profile = made_profile(colour, colours)  # for the many viewers that do not know cICP
    if profile:
        bodies[b"iCCP"] = b"ICC profile\0\0" + zlib_ng.compress(profile)
    elif colour.srgb_intent is not None:
        bodies[b"sRGB"] = bytes([colour.srgb_intent])
    if colour.gamma:
        bodies[b"gAMA"] = struct.pack(">I", round(colour.gamma * _FIXED_POINT))
    if colour.chromaticities:
        bodies[b"cHRM"] = struct.pack(">8I", *(round(each * _FIXED_POINT) for each in colour.chromaticities))
    if density := whole_density(grid, output, ("m", ""), 2**31 - 1):
        bodies[b"pHYs"] = struct.pack(">IIB", *density[:2], density[2] == "m")
    if exif := kept_exif(grid, output.settings):
        bodies[b"eXIf"] = exif.tobytes().removeprefix(EXIF_PREFIX)
    return b"".join(chunk(kind, body) for kind, body in bodies.items())
