"""Decoding a photograph on a spare core while the command is still importing, which takes about as long.

It is only a guess at what will be asked for. The reader takes the pixels if it asks for the same, and otherwise, or
after any trouble, decodes as usual.
"""

from __future__ import annotations

from contextlib import suppress
from threading import Thread

import simplejpeg

from poolconv.deferred import Array
from poolconv.formats.jpeg.shrinking import shrunk_size

_MOST_PIXELS = 100_000_000  # a wrong guess must not cost much memory

Size = tuple[int, int]  # in rows and columns, or (0, 0) for the picture's own


def decode(data: bytes, colours: str, size: Size) -> Array:
    if guess := next((each for each in _guesses if each.asked == (data, colours, size)), None):
        _guesses.clear()
        guess.join()
        if guess.pixels is not None:
            return guess.pixels
    return _decode_now(data, colours, size)


def begin(path: str, thumbnail: int | None = None) -> None:
    """`thumbnail` is the long side of one that is to be made of it."""
    with suppress(OSError, ValueError, KeyError, RuntimeError), open(path, "rb") as file:
        data = file.read()
        rows, cols, coding, _ = simplejpeg.decode_jpeg_header(data)
        factor, size = shrunk_size(rows, cols, max(rows, cols) / thumbnail if thumbnail else 1)
        if size[0] * size[1] <= _MOST_PIXELS:
            guess = _Guess(data, {"YCbCr": "RGB", "Gray": "GRAY"}[coding], size if factor > 1 else (0, 0))
            guess.start()
            _guesses[:] = [guess]


def _decode_now(data: bytes, colours: str, size: Size) -> Array:
    return simplejpeg.decode_jpeg(data, colours, min_height=size[0], min_width=size[1])


class _Guess(Thread):
    pixels: Array | None = None

    def __init__(self, data: bytes, colours: str, size: Size) -> None:
        super().__init__(daemon=True)
        self.asked = data, colours, size

    def run(self) -> None:
        with suppress(ValueError, MemoryError):
            self.pixels = _decode_now(*self.asked)


_guesses: list[_Guess] = []
