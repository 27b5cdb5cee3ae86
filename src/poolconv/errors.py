"""Every failure that poolconv expects. Inner code gives the reason; outer code adds where it happened."""

from collections.abc import Iterable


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


# These two are classes, since every strip and every file passes through several, and generators cost more to enter.


class blame:
    """Start the message of any error raised inside with `place`."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MemoryError):
            raise DataError(f"{self.place}: not enough memory") from None
        if isinstance(error, PoolconvError) and not isinstance(error, _PlacedError):
            error.message = f"{self.place}: " + error.message.removeprefix(f"{self.place}: ")


class accessing:
    """Report the system's errors as failures to read or write the file `name`."""

    def __init__(self, name: str, verb: str) -> None:
        self.name, self.verb = name, verb

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise _PlacedError(f"{self.name}: cannot {self.verb}: {error.strerror or error}") from error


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
