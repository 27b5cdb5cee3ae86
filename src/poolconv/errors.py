"""Every failure that poolconv expects. Inner code gives the reason; outer code adds where it happened."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class PoolconvError(Exception):
    """A one-line message and, where there is one, a hint that names the way out."""

    exit_status = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n  {self.hint}" if self.hint else self.message


class UsageError(PoolconvError):
    """The command is wrong, whatever the data."""

    exit_status = 2


class DataError(PoolconvError):
    """A file cannot be read or written, or the data does not suit what was asked."""


class MisfitError(DataError):
    """A stage needs a larger grid than it was given."""


class _PlacedError(DataError):
    """A failure of the system, which already names its file."""


@contextmanager
def blame(place: str) -> Iterator[None]:
    """Start the message of any error raised inside with `place`."""
    try:
        yield
    except _PlacedError:
        raise
    except PoolconvError as error:
        if not error.message.startswith(f"{place}: "):
            error.message = f"{place}: {error.message}"
        raise
    except MemoryError:
        raise DataError(f"{place}: not enough memory") from None


@contextmanager
def accessing(name: str, verb: str) -> Iterator[None]:
    """Report the system's errors as failures to read or write the file `name`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _PlacedError(f"{name}: cannot {verb}: {error.strerror or error}") from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A "did you mean" for the choice nearest to `word`, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), list(choices), n=1)
    return f"did you mean {nearest[0]}? " if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def excerpt(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def printable(text: str) -> str:
    """Users' text on one line, with control codes and undecodable bytes spelled out as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
