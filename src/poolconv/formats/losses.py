"""The one rule for metadata: a fact is written, or else a note names it and says why not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from poolconv.errors import listed
from poolconv.formats.registry import Fact, Format
from poolconv.model.axes import crossed
from poolconv.model.grid import Grid
from poolconv.records import NamedTuple

REARRANGED = "a stage rearranged the cells"
REVALUED = "a stage changed what values mean"
_NEW_CHANNELS = "a stage made new channels"
NEW_FRAMES = "the frames are no longer the input's"
NOT_CARRIED = "poolconv does not carry {it} over"
FACT_NAMES = {  # by Meta's fields
    "position": "map position",
    "pixel_size": "pixel size",
    "spacing": "slice spacing",
    "names": "channel names",
    "calibration": "scale and offset",
    "palette": "colour table",
    "display": "channel colours",
    "colour": "colour tags",
    "timing": "animation's timing",
    "exif": "EXIF",
    "cards": "FITS header",
}
_PLURAL_ENDINGS = ("s", "and offset")


class Loss(NamedTuple):
    what: str
    why: str  # may have {it}, which becomes "it" or "them"


class _Carried(NamedTuple):
    fact: Fact
    name: str
    after: object = True  # what the stages have made of it: false if they made it meaningless
    why_not: str = ""


def losses(grid: Grid, format: Format, with_exif: bool) -> list[Loss]:
    unheld = f"{format.name} does not hold {{it}}"
    return [
        Loss(each.name, unheld if each.fact not in format.holds else each.why_not)
        for each in _carried(grid, format, with_exif)
        if each.fact not in format.holds or not each.after
    ] + [Loss(name, NOT_CARRIED) for name in grid.meta.origin.unread]


def _carried(grid: Grid, format: Format, with_exif: bool) -> Iterator[_Carried]:
    meta, spec = grid.meta, grid.spec
    if position := meta.position:
        yield _Carried(Fact.POSITION, FACT_NAMES["position"], position.after(spec), REARRANGED)
        if position.after(spec) and (position.keys or position.wkt):
            yield _Carried(Fact.GEO_KEYS if position.keys else Fact.WKT, "coordinate system")
    elif meta.origin.unplaced_keys:
        yield _Carried(Fact.GEO_KEYS, "coordinate system", False, "there is no map position")
    if size := meta.pixel_size:
        name = FACT_NAMES["pixel_size"] if meta.stack.kind or not size.width.unit else "density"
        yield _Carried(Fact.PIXEL_SIZE, name, size.after(spec), REARRANGED)
    if meta.stack.zero:
        yield _Carried(Fact.LABELS, "coordinates' origin", meta.stack.zero_after(spec), REARRANGED)
    if crossed(grid.axes):
        yield _Carried(Fact.AXES, "t and z axes")
    if spacing := meta.spacing:
        for name, step in ((FACT_NAMES["spacing"], spacing.z), ("time step", spacing.t)):
            if step:
                yield _Carried(Fact.SPACING, name, spacing.after(grid.axes), NEW_FRAMES)
    if meta.names:
        yield _Carried(Fact.NAMES, FACT_NAMES["names"], meta.names.after(spec), _NEW_CHANNELS)
    if meta.stack.labels:
        yield _Carried(Fact.LABELS, "slice labels", labels_of(grid), NEW_FRAMES)
    if meta.calibration:
        yield _Carried(Fact.CALIBRATION, FACT_NAMES["calibration"], meta.calibration.after(spec), REVALUED)
    if meta.palette and not meta.palette.applied:
        shades = meta.display and meta.display.after(spec) and Fact.DISPLAY in format.holds
        yield _Carried(Fact.PALETTE, FACT_NAMES["palette"], meta.palette.after(spec) or shades, REVALUED)
    elif meta.display and meta.display.is_tinted:
        yield _Carried(Fact.DISPLAY, FACT_NAMES["display"], meta.display.after(spec), _NEW_CHANNELS)
    if meta.colour.matters:
        name = "colour profile" if meta.colour.profiled else FACT_NAMES["colour"]
        yield _Carried(Fact.COLOUR, name, meta.colour.after(spec), _NEW_CHANNELS)
    if meta.timing.durations and len(grid.frames) > 1:
        yield _Carried(Fact.TIMING, FACT_NAMES["timing"])
    if meta.exif and with_exif:
        yield _Carried(Fact.EXIF, FACT_NAMES["exif"])
    if meta.cards:
        yield _Carried(Fact.CARDS, FACT_NAMES["cards"])


def labels_of(grid: Grid) -> tuple[str, ...]:
    """ImageJ's labels, while each page of the result is the page that it was."""
    stack, spec = grid.meta.stack, grid.spec
    pages = len(grid.frames) * (1 if stack.rgb else spec.channels)
    same = spec.bands is None and all(axis.track[:2] == (0, 1) for axis in grid.axes)
    return stack.labels if same and pages == len(stack.labels) else ()


def told(lost: Iterable[Loss]) -> str:
    """One line, with a clause for each reason."""
    by_reason: dict[str, list[str]] = {}
    for what, why in dict.fromkeys(lost):
        by_reason.setdefault(why, []).append(what)
    clauses = []
    for why, names in by_reason.items():
        verb, pronoun = ("were", "them") if names[1:] or names[0].endswith(_PLURAL_ENDINGS) else ("was", "it")
        clauses.append(f"the {listed(names)} {verb} dropped, since {why.replace('{it}', pronoun)}")
    return "; ".join(clauses)
