"""PBM, PGM, PPM and PFM. Values are as stored, and the file's maxval is their white."""

from __future__ import annotations

import re
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.errors import DataError, UsageError
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.picture.bits import packed_bits, with_default_depth
from poolconv.formats.picture.frames import picture_spec
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.saving import Output
from poolconv.model.blocks import cast, laid_over, packed
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Origin
from poolconv.model.spec import Spec, check_cells
from poolconv.runtime.strips import collect, map_strips
from poolconv.settings import Settings

_FIELD = rb"(?:\s|#[^\r\n]*[\r\n])+([-+.\deE]+)"


def read(file: BinaryIO, settings: Settings) -> Grid:
    data, position = file.read(), 0
    frames: list[Frame] = []
    while not frames or re.compile(rb"\s*P[4-6]\s").match(data, position):  # binary pictures may follow one another
        with decoding("PNM"):
            frame, position = _picture(data, data.index(b"P", position), settings)
        frames.append(frame)
    return Grid(frames, Meta(Origin(one_bit=data[1:2] in b"14")))


def _picture(data: bytes, position: int, settings: Settings) -> tuple[Frame, int]:
    kind = data[position + 1 : position + 2].decode()
    fields = 2 if kind in "14" else 3
    header = re.compile(_FIELD * fields + rb"(?:#[^\r\n]*)?\s").match(data, position + 2)
    if not header:
        raise cut_short("PNM")
    shape = (int(header[2]), int(header[1]), 3 if kind in "36F" else 1)
    if kind in "Ff":
        spec, stored = Spec.of(shape, np.float32), "<f4" if float(header[3]) < 0 else ">f4"
    else:
        white = 255 if kind in "14" else int(header[3])
        if not 0 < white < 2**16:
            raise DataError(f"its maxval is {white}, but must be from 1 to 65535")
        spec = picture_spec(shape, np.uint8 if white < 256 else np.uint16, white)
        stored = "u1" if white < 256 else ">u2"
    check_cells(spec.cells, settings.max_cells, "it")
    size = spec.rows * -(-spec.cols // 8) if kind == "4" else spec.cells * spec.dtype.itemsize
    end = len(data) if kind in "123" else header.end() + size
    if end > len(data):
        raise cut_short("PNM")
    body = memoryview(data)[header.end() : end]

    def load() -> Array:
        values = _plain_samples(body, kind, spec) if kind in "123" else np.frombuffer(body, stored)
        if kind in "Ff":
            return values.astype(np.float32).reshape(shape)[::-1]
        if kind == "4":
            values = np.unpackbits(values.reshape(spec.rows, -1), axis=1, count=spec.cols)
        if values.min() < 0 or values.max() > (1 if kind in "14" else spec.full):
            raise DataError("it has a sample outside the range that its header gives")
        return ((1 - values) * 255 if kind in "14" else values).astype(spec.dtype, copy=False)

    return Frame.holding(spec, load), end


def _plain_samples(body: memoryview, kind: str, spec: Spec) -> Array:
    text = re.sub(rb"#[^\r\n]*", b"", body)
    # A remark may follow the samples after white space, but more samples or another picture may not.
    remark = re.search(rb"\s(?![-+]?\d|P[1-6]\s)\S", text)
    text = text[: remark.start()] if remark else text
    with decoding("PNM"):
        if kind == "1":  # its digits need no spaces between them
            values = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
        else:
            values = np.array(text.split(), np.int32)
    if values.size < spec.cells:
        raise cut_short("PNM")
    if values.size > spec.cells:
        raise DataError(f"it has {values.size:,} samples, but its header gives {spec.cells:,}")
    return values


def write(grid: Grid, output: Output) -> None:
    spec, extension = grid.spec, output.extension
    check_colours(spec, extension)
    if spec.colours == 3 and extension in ("pgm", "pbm"):
        raise DataError(f"{extension} holds no colour", "add gray, or write a ppm")
    size = f"\n{spec.cols} {spec.rows}\n"
    if extension == "pfm":
        values = collect(grid.frames[0])
        if spec.alpha:
            coverage = values[..., -1:] / spec.full
            if (coverage < 1).any():
                output.drop_transparency()
            values = laid_over(values[..., :-1], coverage, spec.full)
        output.file.write(f"P{'F' if spec.colours == 3 else 'f'}{size}-1.0\n".encode())
        output.file.write(packed(cast(values[::-1], "<f4")).data)
        return
    if output.settings.depth == "1" and extension in ("pgm", "ppm"):
        raise UsageError(f"{extension} has no depth 1", "write a pbm")
    if extension == "pbm":
        output = output._replace(settings=output.settings._replace(depth="1"))
    levels = Levels(grid, with_default_depth(grid, output) if extension == "pnm" else output, any_white=True)
    kind = 4 if levels.bits == 1 else 6 if extension == "ppm" or spec.colours == 3 else 5

    def encode(block: Array, start: int) -> bytes:
        pixels = levels.pixels(block, spec)
        if kind == 4:
            return packed_bits(pixels == 0, 1).tobytes()
        pixels = pixels.repeat(3, axis=2) if kind == 6 and spec.colours == 1 else pixels
        return pixels.astype(">u2" if levels.top > 255 else "u1", copy=False).tobytes()

    lead = (f"P4{size}" if kind == 4 else f"P{kind}{size}{levels.top}\n").encode()
    for piece in map_strips(levels.frames[0], encode):
        output.file.write(lead + piece)
        lead = b""
    levels.report()
