"""Sorting the command's words into inputs and stages."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from itertools import groupby

from poolconv.errors import DataError, UsageError, accessing, excerpt
from poolconv.stages import STAGES, is_stage_word, stage_meant


def sort_words(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The inputs and the stages. The disk never decides which is which."""
    runs = [(is_stage, list(run)) for is_stage, run in groupby(words, is_stage_word)]
    inputs = [path for word in words if not is_stage_word(word) for path in _expanded(word)]
    unknown = [word for word in inputs if word != "-" and not os.path.lexists(word)]
    if unknown:
        _check_for_a_loose_value(words, unknown[0])
    if unknown and not _looks_like_path(unknown[0]):
        raise _unknown(unknown[0])
    if len(runs) > 2:
        stray = runs[2][1][0] if not runs[2][0] else runs[1][1][0]
        raise UsageError(
            f"{stray}: inputs must stand all before or all after the stages", f"to write a file, use -o {stray}"
        )
    if unknown:
        raise _unknown(unknown[0], last=len(inputs) > 1 and unknown[0] == words[-1])
    if "-" in inputs and len(inputs) > 1:
        raise UsageError("standard input cannot be one of several inputs")
    return inputs, [word for word in words if is_stage_word(word)]


def check_for_a_path_among(stages: Sequence[str]) -> None:
    """With no input named and none to come, a stage that is also a file's name may have been meant as the input."""
    for word in stages:
        if ":" in word or not os.path.exists(word):
            continue
        hint = f"{word} is taken for a stage; to read the file or folder of that name, write ./{word}"
        if sys.stdin is None or os.isatty(0):
            raise UsageError("there is no input", hint)
        with accessing("standard input", "read"):
            if not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
                raise DataError("standard input: it is empty", hint)


def _check_for_a_loose_value(words: Sequence[str], word: str) -> None:
    """As in `gaussian 1.5`."""
    before = dict(zip(words[1:], words, strict=False)).get(word, "")
    if before in STAGES and re.fullmatch(r"\d[\d.,x%+!^>]*", word):
        from poolconv.cli.foreign import equivalent

        meant = equivalent(before, word) or f"{before}:{word}"
        raise UsageError(
            f"{excerpt(word)}: it is neither a stage nor a file", f"a stage's value follows a colon; write {meant}"
        )


def _expanded(word: str) -> list[str]:
    """Windows' shells leave * and ? to the program. Brackets are ordinary characters there."""
    if sys.platform == "win32" and ("*" in word or "?" in word):
        import glob

        return sorted(glob.glob(word.replace("[", "[[]"))) or [word]
    return [word]


def _looks_like_path(word: str) -> bool:
    return any(char in word.partition(":")[0] for char in "./\\")


def _unknown(word: str, last: bool = False) -> UsageError:
    if _looks_like_path(word):
        return UsageError(
            f"{word}: there is no such file, and it is not a stage", f"to write a file, use -o {word}" if last else ""
        )
    name = word.partition(":")[0]
    hint = stage_meant(name)
    if " " in name and is_stage_word(name.split()[0] if name.strip() else ""):
        hint = "give each stage as a word of its own, without quotes; "
    elif name[:1].isdigit():
        hint = "a stage's value follows a colon, as in maxpool:2; "
    return UsageError(f"{excerpt(word)}: it is neither a stage nor a file", f"{hint}poolconv --list shows the stages")
