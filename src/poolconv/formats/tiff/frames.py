"""A frame from the pages that hold it: its planes' samples as values, with its holes, and upright."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.decoding import byte_reader, size_of
from poolconv.formats.picture.exif import ORIENTATION_TAG
from poolconv.formats.picture.frames import upright
from poolconv.formats.tiff import geo
from poolconv.formats.tiff.holes import all_marked, exact_mark, marked, with_holes
from poolconv.formats.tiff.samples import Samples
from poolconv.formats.tiff.segments import Segments
from poolconv.formats.tiff.stacks import Plane
from poolconv.model.blocks import stack_channels
from poolconv.model.frames import Frame, Rows
from poolconv.model.metadata import Meta, NoData
from poolconv.model.spec import check_cells
from poolconv.runtime.strips import collect
from poolconv.settings import Settings


def orientation_of(page: Any) -> int:
    """A position on a map is that of the rows as they are stored, so such a page is never turned."""
    orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
    return orientation if orientation <= 8 and not geo.is_mapped(page) else 1


class Pages:
    """What the pages of one file share."""

    def __init__(self, file: BinaryIO, first: Any, masks: dict[int, Any], settings: Settings) -> None:
        """`masks` are by the offset of the page that each belongs to."""
        self.size, self.read = size_of(file), byte_reader(file, "TIFF")
        self.masks, self.max_cells = masks, settings.max_cells
        mark = geo.read_nodata(first)
        self.mark = mark if mark is None or first.dtype is None else exact_mark(mark, first.dtype)
        marks = geo.gdal_items(first).get((None, "NODATA_VALUES"), "").split()
        self.pixel_mark = [float(each) for each in marks] if len(marks) == first.samplesperpixel else []
        self.has_holes = bool(masks or self.pixel_mark) or mark is not None

    def _marks_itself(self, samples: Samples) -> bool:
        """Whether the no-data value has to be found among the samples, since the frame's values would not show it."""
        inexact = samples.stored.kind == "f" and math.isfinite(self.mark or math.inf)
        return self.mark is not None and (inexact or samples.changes_values)

    def with_nodata(self, meta: Meta, samples: Samples) -> Meta:
        if self.mark is not None and not samples.changes_values:
            return meta._replace(nodata=NoData(self.mark, applied=self._marks_itself(samples)))
        if self.has_holes:  # from a mask, or from a stored number that the values no longer show
            return meta._replace(nodata=NoData(math.nan, applied=True)).with_origin(masked=True)
        return meta

    def frame(self, planes: Sequence[Plane], samples: Samples) -> Frame:
        page, spec = planes[0][0].keyframe, samples.spec
        if any((each.keyframe.shaped, each.keyframe.dtype) != (page.shaped, page.dtype) for each, _ in planes):
            raise DataError("the channels of one of its frames differ in size or type")
        if len(planes) > 1:
            spec = spec._replace(channels=spec.channels * len(planes), alpha=False, icc=None)
        mask, mark = self.masks.get(planes[0][0].offset), self.mark if self._marks_itself(samples) else None
        if self.masks or self.pixel_mark or mark is not None:
            spec = spec.including(math.nan)
        for each, shift in [*planes, (mask, 0)] if mask else planes:
            Segments(each, self.read, self.mark, shift).check(self.size, self.max_cells)
        one_plane = samples.spec._replace(dtype=spec.dtype)

        def values(stored: Array, masked: Sequence[Array]) -> Array:
            holes = [*masked]
            if mark is not None:
                found = marked(stored[..., samples.bands] if samples.spec.alpha else stored, mark)
                holes.append(found if found.shape[2] == one_plane.colours else found[..., :1])
            if self.pixel_mark:
                holes.append(all_marked(stored, self.pixel_mark))
            if not holes and spec.dtype == samples.spec.dtype:
                return samples(stored)
            return with_holes(samples(stored), holes, one_plane)

        def open_rows() -> Rows:
            readers = [Segments(each, self.read, self.mark, shift) for each, shift in planes]
            valid = mask and Segments(mask, self.read, None)

            def rows(start: int, stop: int) -> Array:
                masked = [valid(start, stop)[..., :1] == 0] if valid else []
                parts = [values(reader(start, stop), masked) for reader in readers]
                return parts[0] if len(parts) == 1 else stack_channels(parts, spec.dtype)

            return rows

        frame = Frame(spec, open_rows, spec.row_bytes)
        if orientation_of(page) < 2:
            return frame
        check_cells(spec.cells, self.max_cells, "this turned picture, which is read whole,")
        return upright(spec, lambda: collect(frame, np.empty(spec.shape, spec.dtype)), orientation_of(page))
