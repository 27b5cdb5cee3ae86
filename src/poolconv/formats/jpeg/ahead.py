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
from poolconv.runtime.memory import huge_pages

_MOST_PIXELS = 100_000_000  # a wrong guess must not cost much memory
_DECODED_AS = {"YCbCr": ("RGB", 3), "Gray": ("GRAY", 1)}

Size = tuple[int, int]  # in rows and columns, or (0, 0) for the picture's own


def decode(data: bytes, colours: str, size: Size) -> Array:
    if guess := next((each for each in _guesses if each.asked == (data, colours, size)), None):
        _guesses.clear()
        guess.join()
        if guess.pixels is not None:
            return guess.pixels
        del guess  # and its memory
    return _decode_now(data, colours, size)


def begin(path: str, thumbnail: int | None = None) -> None:
    """`thumbnail` is the long side of one that is to be made of it."""
    with suppress(OSError, ValueError, KeyError, RuntimeError), open(path, "rb") as file:
        data = file.read()
        rows, cols, coding, _ = simplejpeg.decode_jpeg_header(data)
        factor, size = shrunk_size(rows, cols, max(rows, cols) / thumbnail if thumbnail else 1)
        if size[0] * size[1] <= _MOST_PIXELS:
            colours, channels = _DECODED_AS[coding]
            # NumPy takes huge pages by itself only once its import has ended.
            guess = _Guess((data, colours, size if factor > 1 else (0, 0)), huge_pages(size[0] * size[1] * channels))
            guess.start()
            _guesses[:] = [guess]


def _decode_now(data: bytes, colours: str, size: Size, into: object = None) -> Array:
    return simplejpeg.decode_jpeg(data, colours, min_height=size[0], min_width=size[1], buffer=into)


class _Guess(Thread):
    pixels: Array | None = None

    def __init__(self, asked: tuple[bytes, str, Size], memory: object) -> None:
        super().__init__(daemon=True)
        self.asked, self.memory = asked, memory

    def run(self) -> None:
        with suppress(ValueError, MemoryError):
            self.pixels = _decode_now(*self.asked, self.memory)


_guesses: list[_Guess] = []
