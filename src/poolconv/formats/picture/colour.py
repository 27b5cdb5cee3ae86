"""Colour: inks on the way in, and the profile that a result gets on the way out."""

from __future__ import annotations

import struct

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.saving import Output
from poolconv.model.blocks import packed, planar
from poolconv.model.grid import Grid
from poolconv.model.metadata import SRGB_CHROMATICITIES, SRGB_CODE_POINTS, Colour
from poolconv.model.spec import Spec

_UNSPECIFIED = 2
_D65 = (0.3127, 0.329)
_PRIMARIES: dict[int, tuple[float, ...]] = {  # by ITU-T H.273's numbers
    1: SRGB_CHROMATICITIES,
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
# Light is ((value + lift) / (1 + lift)) ** power, or value / slope below the knee. HDR's curves have no such form.
_Curve = tuple[float, float, float, float]  # power, lift, slope, knee
_CURVES: dict[int, _Curve] = {
    **dict.fromkeys((1, 6, 14, 15), (1 / 0.45, 0.099, 4.5, 0.081)),
    4: (2.2, 0, 1, 0),
    5: (2.8, 0, 1, 0),
    8: (1, 0, 1, 0),
    13: (2.4, 0.055, 12.92, 0.04045),
}
_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}


def code_points(primaries: int, transfer: int) -> tuple[int, int]:
    """Viewers take what is left unspecified for sRGB's."""
    usual_primaries, usual_transfer = SRGB_CODE_POINTS
    return (
        usual_primaries if primaries in (0, _UNSPECIFIED) else primaries,
        usual_transfer if transfer in (0, _UNSPECIFIED) else transfer,
    )


def describes(profile: bytes | None, colours: int) -> bool:
    return profile is not None and profile[16:20] == _SPACES.get(colours)


def rgb_from_inks(clear: Array, white: int, profile: bytes | None) -> Array:
    """RGB from CMYK that is given as white less the ink: sRGB if there is a profile for the inks."""
    if not (profile and describes(profile, 4)):
        wide = planar(clear).astype(np.uint32)
        return ((wide[..., :3] * wide[..., 3:4] + white // 2) // white).astype(clear.dtype)
    import imagecodecs

    scale = np.iinfo(clear.dtype).max / white
    inks = packed(_times(clear.dtype.type(white) - clear, scale))
    try:
        rgb = imagecodecs.cms_transform(
            inks, profile, imagecodecs.cms_profile("srgb"), colorspace="cmyk", outcolorspace="rgb", planar=False
        )
    except imagecodecs.CmsError as error:
        raise DataError("its CMYK profile is damaged", "export it again, or as RGB") from error
    return _times(rgb.reshape(*clear.shape[:2], 3), 1 / scale)


def _times(values: Array, scale: float) -> Array:
    return values if scale == 1 else np.rint(values * scale).astype(values.dtype)


def colour_of(grid: Grid) -> Colour:
    """What still holds of the input's colour tags."""
    return grid.meta.colour.after(grid.spec) or Colour()


def profile_for(spec: Spec, colour: Colour, colours: int, output: Output) -> bytes | None:
    """The profile for a result that is stored with that many `colours`: its own, or one made from its tags."""
    if spec.icc:
        if describes(spec.icc, colours):
            return spec.icc
        output.drop("colour profile", "it is for other channels than these")
    elif colour.matters and not colour.profiled:
        if profile := made_profile(colour, colours):
            return profile
        output.drop("colour tags", "no profile can stand for {it}")
    return None


def made_profile(colour: Colour, colours: int) -> bytes | None:
    import imagecodecs

    if colour.code_points:
        points, curve = _PRIMARIES.get(colour.code_points[0]), _CURVES.get(colour.code_points[1])
    else:
        points = colour.chromaticities or SRGB_CHROMATICITIES
        curve = (1 / colour.gamma, 0, 1, 0) if colour.gamma else _CURVES[SRGB_CODE_POINTS[1]]
    if not (points and curve and all(points[1::2]) and colours in (1, 3)):
        return None
    power, lift, slope, knee = curve
    values = np.linspace(0, 1, 1024)
    light = np.where(values < knee, values / slope, ((values + lift) / (1 + lift)) ** power)
    shape = {"transferfunction": np.rint(light * 65535).astype(np.uint16)} if lift else {"gamma": power}
    white, *primaries = ((*points[start : start + 2], 1.0) for start in range(0, 8, 2))
    try:
        if colours == 1:
            profile = imagecodecs.cms_profile("gray", whitepoint=white, **shape)
        else:
            profile = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=sum(primaries, ()), **shape)
    except imagecodecs.CmsError:
        return None
    # A fixed date of making, so that a command always writes the same bytes.
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]
