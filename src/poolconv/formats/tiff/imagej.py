"""ImageJ's entries: units, spacing, the calibration of values, labels, and how each channel is shown."""

from __future__ import annotations

import re
from typing import Any

from poolconv.deferred import np
from poolconv.formats.picture.palettes import grey_table
from poolconv.formats.saving import Output
from poolconv.model.metadata import Calibration, Display, Meta, Names, PixelSize, Scale, Spacing, Stack, Step

TYPES = ("uint8", "uint16", "int16", "float32")

_CONSTANT = ("fps", "mode", "loop")
_UNITS = {
    "um": "µm",
    "micron": "µm",
    "microns": "µm",
    "μm": "µm",
    "inches": "inch",
    "sec": "s",
    "msec": "ms",
    "hr": "h",
}
_STRAIGHT_LINE = 0
_NO_VALUE_UNIT = "Gray Value"


def _unescaped(text: Any) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(text))


def _escaped(text: str) -> str:
    """The description is ASCII, with an entry a line."""
    return re.sub(r"[^ -~]", lambda char: f"\\u{ord(char[0]):04X}", text)


def _listed(entry: Any) -> list[Any]:
    """tifffile gives a list of one as its item."""
    return [] if entry is None else list(entry) if isinstance(entry, list | tuple) else [entry]


def with_imagej_facts(meta: Meta, entries: dict[str, Any], planes: int, colours: int) -> Meta:
    """A frame has that many `planes`, which together give its `colours`."""

    def step(size: Any, *unit_keys: str, unit: str = "") -> Step | None:
        unit = _unescaped(next((entries[key] for key in unit_keys if key in entries), unit))
        return Step(size, _UNITS.get(unit, unit)) if isinstance(size, int | float) and size else None

    if "unit" in entries:
        height, width = (each.size for each in meta.pixel_size) if meta.pixel_size else (1, 1)
        down, across = step(height, "yunit", "unit"), step(width, "unit")
        meta = meta._replace(pixel_size=down and across and PixelSize(down, across))
    sliced = "unit" in entries and entries.get("slices", 1) > 1  # ImageJ leaves a spacing of 1 out
    spacing = Spacing(
        step(entries.get("spacing", int(sliced)), "zunit", "unit"), step(entries.get("finterval"), "tunit", unit="s")
    )
    labels = tuple(map(str, _listed(entries.get("Labels"))))
    by_channel = planes > 1 and any(labels) and labels == labels[:planes] * (len(labels) // planes)
    zero = (float(entries.get("yorigin", 0)), float(entries.get("xorigin", 0)))
    constant = tuple((key, entries[key]) for key in (*_CONSTANT, "unit", "tunit") if key in entries)
    unread = [name for key, name in (("ROI", "selection"), ("Overlays", "overlays")) if key in entries]
    return meta._replace(
        spacing=spacing if any(spacing) else None,
        names=Names(labels[:planes]) if by_channel else meta.names,
        calibration=_calibration(entries, colours) or meta.calibration,
        display=_display(entries, colours, meta.display),
        stack=Stack("imagej", colours > planes, constant, zero if any(zero) else None, () if by_channel else labels),
    ).with_unread(*unread)


def _calibration(entries: dict[str, Any], colours: int) -> Calibration | None:
    unit = _unescaped(entries.get("vunit", "")).replace(_NO_VALUE_UNIT, "")
    if "cf" not in entries or (entries["cf"] == _STRAIGHT_LINE and "zeroclip" not in entries):
        scale = Scale(float(entries.get("c1", 1)), float(entries.get("c0", 0)), unit)
        return Calibration((scale,) * colours) if scale != Scale() else None
    curve = tuple((key, value) for key, value in entries.items() if re.fullmatch(r"c[f\d]|zeroclip", key))
    return Calibration((Scale(unit=unit),) * colours, curve)


def _display(entries: dict[str, Any], colours: int, given: Display | None) -> Display | None:
    tables = [np.asarray(table).T for table in _listed(entries.get("LUTs"))]
    tints = tuple(None if table.shape != (256, 3) or (table == grey_table()).all() else table for table in tables)
    ends = _listed(entries.get("Ranges")) or [entries[key] for key in ("min", "max") if key in entries]
    ranges = tuple(zip(ends[::2], ends[1::2], strict=False))
    tints = tints or (given.tints if given else ())
    return Display(tints or (None,) * colours, ranges) if tints or ranges else None


def imagej_metadata(meta: Meta, frames: int, planes: int, output: Output) -> dict[str, Any]:
    """tifffile's `metadata` for what holds of a result."""
    given = dict(meta.stack.facts)
    entries: dict[str, Any] = {key: given[key] for key in _CONSTANT if key in given}
    if meta.stack.rgb and planes == 3:
        entries["mode"] = "composite"
    spellings = {_UNITS.get(text, text): text for text in map(_unescaped, (given.get("unit"), given.get("tunit")))}
    height, width = meta.pixel_size or (None, None)
    depth, interval = meta.spacing or (None, None)
    for key, step in (("unit", width), ("yunit", height), ("zunit", depth), ("tunit", interval)):
        implied = "s" if key == "tunit" and key not in given else width.unit if width and key != "unit" else ""
        if step and step.unit not in ("", implied):
            entries[key] = spellings.get(step.unit, step.unit)
    entries |= {key: step.size for key, step in (("spacing", depth), ("finterval", interval)) if step}
    if meta.stack.zero:
        entries["yorigin"], entries["xorigin"] = meta.stack.zero
    if meta.calibration and len(set(meta.calibration.scales)) > 1:
        output.drop("scale and offset")
    elif meta.calibration:
        factor, offset, unit = meta.calibration.scales[0]
        entries |= dict(meta.calibration.curve) or {"cf": _STRAIGHT_LINE, "c0": offset, "c1": factor}
        entries["vunit"] = unit or _NO_VALUE_UNIT
    entries = {key: _escaped(value) if isinstance(value, str) else value for key, value in entries.items()}
    if meta.stack.labels or (meta.names and len(meta.names.channels) == planes):
        entries["Labels"] = list(meta.stack.labels or (meta.names.channels * frames if meta.names else ()))
    elif meta.names:
        output.drop("channel names")
    return entries | (_display_entries(meta.display, planes) if meta.display else {})


def _display_entries(display: Display, planes: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    if planes > 1 and display.is_tinted:
        entries["LUTs"] = [np.ascontiguousarray((grey_table() if tint is None else tint).T) for tint in display.tints]
    if ranges := [ends for ends in display.ranges if ends]:
        entries["min"], entries["max"] = ranges[0]
        if len(ranges) == planes > 1:
            entries["Ranges"] = [end for ends in ranges for end in ends]
    return entries
