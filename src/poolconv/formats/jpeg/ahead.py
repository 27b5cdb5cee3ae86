"""Decoding a photograph on a spare core while the command is still importing, which takes about as long.

It is only a guess at what will be asked for. The reader takes the pixels if its bytes are the same, and otherwise, or
after any trouble, decodes as usual.
"""

from __future__ import annotations

from contextlib import suppress
from threading import Thread

import simplejpeg

from poolconv.deferred import Array

_MOST_PIXELS = 100_000_000  # a wrong guess must not cost much memory


class _Guess(Thread):
    pixels: Array | None = None

    def __init__(self, data: bytes, colours: str) -> None:
        super().__init__(daemon=True)
        self.data, self.colours = data, colours

    def run(self) -> None:
        with suppress(ValueError, MemoryError):
            self.pixels = simplejpeg.decode_jpeg(self.data, self.colours)


_guesses: list[_Guess] = []


def begin(path: str) -> None:
    with suppress(OSError, ValueError, KeyError, RuntimeError), open(path, "rb") as file:
        data = file.read()
        rows, cols, coding, _ = simplejpeg.decode_jpeg_header(data)
        if rows * cols <= _MOST_PIXELS:
            guess = _Guess(data, {"YCbCr": "RGB", "Gray": "GRAY"}[coding])
            guess.start()
            _guesses.append(guess)


def decoded_ahead(data: bytes, colours: str) -> Array | None:
    guess = _guesses.pop() if _guesses else None
    if not (guess and guess.colours == colours and guess.data == data):
        return None
    guess.join()
    return guess.pixels
