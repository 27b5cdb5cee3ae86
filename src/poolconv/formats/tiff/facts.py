"""What any TIFF says beyond its values, gathered from its pages' tags."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.formats.picture.frames import turns
from poolconv.formats.picture.palettes import filled_palette, grey_table
from poolconv.formats.tiff import geo
from poolconv.formats.tiff.frames import orientation_of
from poolconv.formats.tiff.samples import Samples, colour_table, has_palette
from poolconv.formats.tiff.tags import TRANSFER_FUNCTION, read_colour, read_pixel_size, read_texts
from poolconv.model.metadata import Display, Meta, Origin, Palette
from poolconv.settings import Settings


def read_meta(pages: Sequence[Any], samples: Samples, measured: bool, settings: Settings) -> Meta:
    page, *others = pages
    size, position, unread = read_pixel_size(page), geo.read_position(page), geo.unread_tags(page)
    if any(read_pixel_size(each) not in (None, size) for each in others):
        size, unread = None, [*unread, "pages' different densities"]
    if any(geo.read_position(each) not in (None, position) for each in others):
        position, unread = None, [*unread, "pages' different map positions"]
    if TRANSFER_FUNCTION in page.tags and not samples.spec.icc:
        unread.append("transfer function")
    origin = Origin(
        unread=tuple(unread),
        unplaced_keys=() if position else geo.read_keys(page),
        measured=measured or geo.read_nodata(page) is not None or (samples.spec.colours > 1 and not samples.is_colour),
        one_bit=page.bitspersample == 1,
        compressed=page.compression != 1,
        predicted=page.predictor != 1,
        tile=(page.tilelength, page.tilewidth) if page.is_tiled else None,
    )
    meta = Meta(
        origin,
        position=position,
        pixel_size=size.turned() if size and turns(orientation_of(page))[0] else size,
        colour=read_colour(page, bool(samples.spec.icc)),
        exif=read_texts(page) if settings.keep_metadata else None,
    )
    return meta if samples.changes_values else geo.with_band_facts(meta, geo.gdal_items(page), samples.bands)


def shared_palette(pages: Sequence[Any]) -> Palette | None:
    """The table that all pages have, if it has a row for every value that they can store."""
    page, table = pages[0], colour_table(pages[0])
    if table is None or page.dtype.kind not in "ub" or page.bitspersample > 16:
        return None
    if len(table) < 2**page.bitspersample and not has_palette(page):
        return None
    for other in pages[1:]:
        theirs = colour_table(other)
        if theirs is None or theirs.tobytes() != table.tobytes() or other.bitspersample != page.bitspersample:
            return None
    return filled_palette(table, page.bitspersample)


def with_table(meta: Meta, page: Any, palette: Palette | None, planes: int, stack: bool) -> Meta:
    """Add a table that was not applied. A stack's, like min-is-white, is stretched over whatever values there are."""
    table = colour_table(page)
    if table is not None and len(table) == 256 and (stack or not has_palette(page)):
        if (table == grey_table()).all():
            return meta
        return meta._replace(palette=palette, display=Display((table,) * planes))
    if palette:
        return meta._replace(palette=palette)
    return meta.with_unread("colour tables")
