"""Pictures of less than a byte a pixel."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.formats.picture.palettes import table_for_values
from poolconv.formats.saving import Output
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.runtime.strips import map_strips


def with_default_depth(grid: Grid, output: Output) -> Output:
    """A 1-bit input stays one while the result is only black and white."""
    settings = output.settings
    if not grid.meta.origin.one_bit or settings.depth or settings.range or table_for_values(grid):
        return output

    def is_two_level(frame: Frame) -> bool:
        spec = frame.spec
        if spec.channels > 1 or not spec.whole or spec.look not in ("plain", "two-level"):
            return False
        return all(map_strips(frame, lambda block, _: bool(((block == 0) | (block == spec.full)).all())))

    return output._replace(settings=settings._replace(depth="1")) if all(map(is_two_level, grid.frames)) else output


def packed_bits(samples: Array, bits: int) -> Array:
    """Rows of samples of 1, 2 or 4 bits as bytes, with the first sample in the highest bits."""
    rows = samples.reshape(len(samples), -1)
    if bits > 1:
        rows = np.unpackbits(rows[..., None], axis=2)[..., -bits:].reshape(len(rows), -1)
    return np.packbits(rows, axis=1)
