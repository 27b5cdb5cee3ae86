"""OME-TIFF: an XML description gives the series, each page's place in its series, the sizes and the channels.

tifffile writes it. It is read here, since tifffile makes up planes that a file declares but does not hold.
"""

from __future__ import annotations

import math
import os
from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.saving import Output
from poolconv.formats.tiff.stacks import Layout, arranged, overstated
from poolconv.model.metadata import Display, Meta, Names, PixelSize, Spacing, Stack, Step
from poolconv.records import NamedTuple

Element = Any

_LENGTH_UNITS = ("pm", "Å", "nm", "µm", "mm", "cm", "m", "km", "in", "ft", "pixel", "reference frame")
_TIME_UNITS = ("ps", "ns", "µs", "ms", "s", "min", "h", "d")


class Series(NamedTuple):
    image: Element
    layout: Layout
    channels: list[int]  # those of the image that are in this file
    among: int  # how many series this file has
    shared: bool  # other files hold more of it


def read_series(tiff: Any, pages: list[Any], file_name: str, series: int | None) -> Series | None:
    from xml.etree import ElementTree

    root = ElementTree.fromstring(tiff.ome_metadata)
    own = _own_uuid(root, file_name)
    images = [image for image in root.findall("{*}Image") if any(_is_here(run, own) for run in _runs(image))]
    if not images:
        return None
    if (series or 1) > len(images) or (series is None and len(images) > 1):
        raise DataError(
            f"there is no series {series} among {len(images):,}" if series else f"it has {len(images):,} series",
            f"pick one with --series N, from 1 to {len(images)}",
        )
    image = images[(series or 1) - 1]
    shared = not all(_is_here(run, own) for run in _runs(image))
    return Series(image, *_layout(pages, image, own, shared), len(images), shared)


def _runs(image: Element) -> list[Element]:
    return image.findall("{*}Pixels/{*}TiffData")


def _own_uuid(root: Element, file_name: str) -> str | None:
    """How the description refers to this file, which may be one of a set."""
    files = {uuid.text: uuid.get("FileName") for uuid in root.findall(".//{*}TiffData/{*}UUID")}
    if root.get("UUID") in files:
        return root.get("UUID")
    named = (uuid for uuid, name in files.items() if name == os.path.basename(file_name) or len(files) == 1)
    return next(named, None)


def _is_here(run: Element, own: str | None) -> bool:
    return run.findtext("{*}UUID") in (None, own)


def _layout(pages: list[Any], image: Element, own: str | None, shared: bool) -> tuple[Layout, list[int]]:
    pixels = image.find("{*}Pixels")
    runs = [run for run in _runs(image) if _is_here(run, own)]
    names = pixels.attrib["DimensionOrder"][:1:-1]
    samples = pages[min(int(runs[0].get("IFD", 0)), len(pages) - 1)].samplesperpixel
    sizes = [max(int(pixels.attrib[f"Size{name}"]) // (samples if name == "C" else 1), 1) for name in names]
    declared = math.prod(sizes)
    found: dict[int, Any] = {}  # pages, by their number in the series
    for run in runs:
        start, first = int(run.get("IFD", 0)), 0
        for name, size in zip(names, sizes, strict=True):
            first = first * size + int(run.get(f"First{name}", 0))
        count = int(run.get("PlaneCount", run.get("NumPlanes", "IFD" in run.attrib))) or len(pages)
        found.update(zip(range(first, declared), pages[start : start + count], strict=False))
        if len(found) > len(pages):
            raise overstated(declared, len(pages))
    numbers = sorted(found)
    if not numbers or not (shared or len(numbers) == declared):
        raise overstated(declared, len(numbers))
    places = dict(zip(names, map(np.unique, np.unravel_index(numbers, sizes)), strict=True))
    sizes = [len(places[name]) for name in names]  # one file of a set may hold only a part, such as a channel
    if math.prod(sizes) != len(numbers):
        raise overstated(math.prod(sizes), len(numbers))
    planes = [(found[number], 0) for number in numbers]
    return arranged(planes, names, np.arange(len(planes)).reshape(sizes)), places["C"].tolist()


def with_ome_facts(meta: Meta, series: Series) -> Meta:
    image, rgb = series.image, series.layout.first_page.samplesperpixel > 1
    pixels = image.find("{*}Pixels")

    def step(key: str, unit: str) -> Step | None:
        size, unit = float(pixels.get(key, 0)), pixels.get(f"{key}Unit", unit)
        return Step(size, "inch" if unit == "in" else unit) if 0 < size < math.inf else None

    height, width, depth = (step(f"PhysicalSize{name}", "µm") for name in "YXZ")
    spacing = Spacing(depth, step("TimeIncrement", "s"))
    channels = pixels.findall("{*}Channel")
    channels = [channels[index] for index in series.channels if index < len(channels) and not rgb]
    names = tuple(channel.get("Name", "") for channel in channels)
    display = Display(tuple(_ramp(int(channel.get("Color", -1))) for channel in channels))
    meta = meta._replace(
        pixel_size=PixelSize(height, width) if height and width else meta.pixel_size,
        spacing=spacing if any(spacing) else None,
        names=Names(names) if any(names) else meta.names,
        display=display if display.is_tinted else meta.display,
        stack=Stack("ome", rgb, (("Name", image.get("Name")),) if image.get("Name") else ()),
    )
    if any({"DeltaT", "PositionX", "PositionZ"} & set(plane.attrib) for plane in pixels.findall("{*}Plane")):
        meta = meta.with_unread("planes' times and stage positions")
    if series.shared:
        meta = meta.assuming("its series goes on in other files, which were not read")
    return meta.with_origin(series=series.among)


def _ramp(colour: int) -> Array | None:
    """From black to a colour that is given as RGBA in one signed number. White is no tint."""
    rgb = list((colour & 0xFFFFFFFF).to_bytes(4)[:3])
    return None if min(rgb) == 255 else np.rint(np.linspace(0, rgb, 256)).astype(np.uint8)


def ome_metadata(meta: Meta, interleaved: bool, output: Output) -> dict[str, Any]:
    """tifffile's `metadata` for what holds of a result."""
    facts: dict[str, Any] = dict(meta.stack.facts) if meta.stack.kind == "ome" else {}
    height, width = meta.pixel_size or (None, None)
    depth, interval = meta.spacing or (None, None)
    for name, key, step, units in (
        ("pixel size", "PhysicalSizeY", height, _LENGTH_UNITS),
        ("pixel size", "PhysicalSizeX", width, _LENGTH_UNITS),
        ("slice spacing", "PhysicalSizeZ", depth, _LENGTH_UNITS),
        ("time step", "TimeIncrement", interval, _TIME_UNITS),
    ):
        if step and (unit := "in" if step.unit == "inch" else step.unit) in units:
            facts |= {key: step.size, f"{key}Unit": unit}
        elif step:
            output.drop(name, "OME has no such unit")
    channels: dict[str, list[Any]] = {}
    if meta.names and interleaved:
        output.drop("channel names")
    elif meta.names:
        channels["Name"] = list(meta.names.channels)
    if meta.display and meta.display.is_tinted:
        colours = [-1 if tint is None else _colour(tint) for tint in meta.display.tints]
        if None in colours or interleaved:
            output.drop("channel colours")
        else:
            channels["Color"] = colours
    if meta.calibration:
        output.drop("scale and offset", "OME does not hold {it}")
    if meta.stack.labels:
        output.drop("slice labels", "OME does not hold {it}")
    if meta.stack.zero:
        output.drop("coordinates' origin", "OME does not hold {it}")
    return facts | {"Channel": channels}


def _colour(tint: Array) -> int | None:
    """OME knows only the tables that run straight from black to a colour."""
    straight = np.abs(np.linspace(0, tint[-1], 256) - tint).max() <= 2
    return int.from_bytes(bytes([*tint[-1], 255]), signed=True) if straight else None
