"""The tags that a result's pages get: all that still holds of the input's facts, in the way of this kind of TIFF."""

from __future__ import annotations

from typing import Any

from poolconv.deferred import Array, np
from poolconv.formats.losses import labels_of
from poolconv.formats.picture.colour import colour_of, profile_for
from poolconv.formats.picture.palettes import grey_table, table_for_values
from poolconv.formats.saving import Output, placed
from poolconv.formats.tiff import geo
from poolconv.formats.tiff.encoding import Page
from poolconv.formats.tiff.imagej import imagej_metadata
from poolconv.formats.tiff.ome import ome_metadata
from poolconv.formats.tiff.tags import resolution, signature, tag, text_tags
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta

_COLOUR_MAP = 320


def result_meta(grid: Grid) -> Meta:
    """Each part as the stages leave it."""
    meta, spec = grid.meta, grid.spec
    return meta._replace(
        position=placed(grid),
        pixel_size=meta.pixel_size and meta.pixel_size.after(spec),
        spacing=meta.spacing and meta.spacing.after(grid.axes),
        names=meta.names and meta.names.after(spec),
        calibration=meta.calibration and meta.calibration.after(spec),
        palette=table_for_values(grid),
        display=meta.display and meta.display.after(spec),
        colour=colour_of(grid),
        stack=meta.stack._replace(zero=meta.stack.zero_after(spec), labels=labels_of(grid)),
    )


def file_options(
    grid: Grid, meta: Meta, kind: str, pages: list[Page], by_channel: bool, output: Output
) -> dict[str, Any]:
    """tifffile's arguments that all pages share. `kind` is "imagej", "ome" or "", and `meta` the result's."""
    first = pages[0]
    options: dict[str, Any] = {"metadata": None, "extratags": text_tags(grid, output)}
    if meta.pixel_size and (tags := resolution(meta.pixel_size, units_elsewhere=kind == "imagej")):
        options |= tags
    elif meta.pixel_size and kind != "ome":
        output.drop("pixel size")
    if meta.position:
        options["extratags"] += geo.position_tags(meta.position)
    if meta.nodata.value is not None:
        options["extratags"].append(geo.nodata_tag(meta.nodata.value))
    elif meta.position and first.dtype.kind == "f" and first.frame.spec.gaps:  # map programs mask NaN only if told
        options["extratags"].append(geo.nodata_tag(np.nan))
    if meta.colour.matters and by_channel:
        output.drop("colour profile")
    table = _table_options(meta, kind, first, output)
    options |= table | {"extratags": options["extratags"] + table.get("extratags", [])}
    if kind == "imagej":
        options["metadata"] = imagej_metadata(meta, len(pages), first.shape[2] if by_channel else 1, output)
    elif kind == "ome":
        shown = meta._replace(display=None) if table else meta
        options["metadata"] = ome_metadata(shown, first.shape[2] > 1 and not by_channel, output)
    else:
        options["extratags"] += geo.band_tags(meta.names, meta.calibration)
        tinted = meta.display and not table and meta.display.is_tinted
        for name, fact in (
            ("spacing of the frames", meta.spacing),
            ("slice labels", meta.stack.labels),
            ("channel colours", tinted),
        ):
            if fact:
                output.drop(name)
    return options


def _table_options(meta: Meta, kind: str, page: Page, output: Output) -> dict[str, Any]:
    """For one channel that a table colours. Of any type, ImageJ stretches the table over the values."""
    tint = meta.display.tints[0] if meta.display and page.shape[2] == 1 else None
    if tint is not None and (tint == grey_table()[::-1]).all():
        return {"photometric": "miniswhite"}
    if meta.palette and page.shape[2] == 1 and page.dtype.name in ("uint8", "uint16"):
        if (meta.palette.table[:, 3:] < 255).any():
            output.drop("colour table's transparency")
        if kind != "imagej" or page.dtype.itemsize == 1:
            return {"photometric": "palette", "colormap": _colour_map(meta.palette.table, 256**page.dtype.itemsize)}
    if tint is not None and kind == "imagej":
        if page.dtype == np.uint8:
            return {"photometric": "palette", "colormap": _colour_map(tint, 256)}
        return {"extratags": [tag(_COLOUR_MAP, "H", _colour_map(tint, 256).ravel().tolist())]}
    if meta.palette and tint is None:
        output.drop("colour table")
    return {}


def _colour_map(table: Array, length: int) -> Array:
    colours = np.zeros((3, length), np.uint16)
    colours[:, : len(table)] = table[:length, :3].T * np.uint16(257)
    return colours


def page_options(page: Page, meta: Meta, by_channel: bool, shared: dict[str, Any], output: Output) -> dict[str, Any]:
    spec = page.frame.spec
    options: dict[str, Any] = {"photometric": "minisblack", "software": signature(spec, page.dtype)}
    if not by_channel:
        extras = ["unspecified"] * (0 if spec.colours == 3 else spec.colours - 1)
        if page.alpha:
            extras.append("unassalpha")
        options |= {
            "photometric": "rgb" if spec.colours == 3 else "minisblack",
            "extrasamples": extras or None,
            "planarconfig": "contig" if page.shape[2] > 1 else None,
            "iccprofile": profile_for(spec, meta.colour, 3 if "colormap" in shared else spec.colours, output),
        }
    return options | shared
