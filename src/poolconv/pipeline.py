"""A pipeline's text: from words to checked calls of stages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from poolconv.errors import UsageError, accessing, blame, excerpt, suggestion
from poolconv.stages import Call, parse_word
from poolconv.stages.operands import INPUT, NewName

MAX_STAGES = 256
_LONGEST_FILE = 1 << 24


def split_words(text: str) -> list[str]:
    """The words of a pipeline's text, less # comments. Quotes keep a path with spaces in one word."""
    import shlex

    if len(text) >= _LONGEST_FILE:
        raise UsageError(f"it is over the limit of {_LONGEST_FILE:,} characters")
    words: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        lexer = shlex.shlex(re.sub(r"""("[^"]*"|'[^']*')|(?<!\S)#.*""", r"\1", line), posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        try:
            words += lexer
        except ValueError:
            raise UsageError(f"line {number}: a quote is never closed") from None
    return words


def words_in_file(path: str) -> list[tuple[str, str]]:
    """A pipeline file's words, each with the folder that its @PATHs start from."""
    from poolconv.formats.decoding import as_text

    with accessing(path, "read"), open(path, "rb") as file, as_text(file) as text, blame(path):
        return [(word, os.path.dirname(path)) for word in split_words(text.read(_LONGEST_FILE))]


def parse(words: Sequence[tuple[str, str]], names_to_come: bool = False) -> tuple[Call, ...]:
    """Each word comes with the folder that its @PATHs start from."""
    if len(words) > MAX_STAGES:
        raise UsageError(f"there are {len(words)} stages, over the limit of {MAX_STAGES}")
    calls = []
    for number, (word, folder) in enumerate(words, 1):
        with blame(label(number, word)):
            calls.append(parse_word(word, folder))
            for path in filter(None, (operand.path for operand in calls[-1].operands)):
                if path != "-" and not os.path.exists(path):
                    raise UsageError(f"{path}: there is no such file", "check the path, or leave out the @ for a name")
    if not names_to_come:
        check_names(calls)
    return tuple(calls)


def check_names(calls: Iterable[Call], given: Iterable[str] = ()) -> None:
    """Every name must be given before it is read."""
    known = {INPUT, *given}
    for number, call in enumerate(calls, 1):
        for name in call.names_read:
            if name not in known:
                raise UsageError(
                    f"{label(number, call.word)}: nothing is called {excerpt(name)}",
                    f"{suggestion(name, known)}name an earlier result with as:NAME, or read a file with @PATH",
                )
        known.update(name.text for name in call.given(NewName))


def label(number: int, word: str) -> str:
    return f"stage {number} ({excerpt(word)})"
