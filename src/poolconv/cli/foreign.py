"""What to type instead of another tool's option, such as ImageMagick's -resize 50%."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container

from poolconv.errors import UsageError, excerpt
from poolconv.stages import STAGES, stage_meant

_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_RESIZE = "(?:resize|scale|sample|adaptive-resize|geometry)"

# A pattern for an option and its value, and the words that do its job here. The first that fits wins.
_EQUIVALENTS: dict[str, str | Callable[[re.Match[str]], str]] = {
    rf"(?:{_RESIZE}|thumbnail) {_NUMBER}%": lambda found: f"resize:scale={float(found[1]) / 100:g}",
    rf"{_RESIZE} (\d+)x(\d+)!": r"resize:width=\1:height=\2",
    rf"{_RESIZE} (\d+)x\1\^": r"resize:short=\1",
    rf"{_RESIZE} (\d+)x\1>?": r"resize:fit=\1",
    rf"{_RESIZE} x(\d+)": r"resize:height=\1",
    rf"{_RESIZE} (\d+)x?": r"resize:width=\1",
    rf"{_RESIZE} .*": "resize:fit=N, resize:width=N or resize:scale=K",
    r"thumbnail (\d+).*": r"thumbnail:\1",
    r"crop (\d+)x(\d+)\+(\d+)\+(\d+)": r"crop:width=\1:height=\2:left=\3:top=\4",
    r"(?:crop|extent) (\d+)x(\d+)": r"crop:width=\1:height=\2:center",
    rf"(?:gaussian-)?blur \d*x{_NUMBER}": r"gaussian:\1",
    rf"(?:unsharp|sharpen) \d*x{_NUMBER}.*": r"unsharp:\1",
    r"(?:rotate|threshold) (\d+%?)": lambda found: found[0].replace(" ", ":"),
    r"rotate -90": "rotate:270",
    r"gamma (\d*\.?\d*[1-9]\d*)": lambda found: f"gamma:{1 / float(found[1]):.4g}",
    rf"contrast-stretch {_NUMBER}%": r"contrast:\1",
    "auto-level .*": "contrast:0",
    "normalize .*": "contrast:2",
    "flip .*": "flip:y",
    "flop .*": "flip:x",
    "(?:colorspace|type|grayscale) (?:gr[ae]y|rec).*": "gray",
    "(?:flatten .*|alpha (?:remove|off)|background .*|colorspace s?rgb)": "to-rgb",
    "lat .*": "threshold:local",
    "auto-threshold .*": "threshold:otsu",
    "morphology (erode|dilate|open|close|tophat)": r"\1:N",
    "statistic .*": "median:N, box:N or std:N",
    "(?:format|path) .*": "--to FORMAT and -o DIR",
    "(?:identify|verbose) .*": "--stats",
    "(?:metric|fuzz) .*": "--compare FILE and --tolerance T",
}
_ALREADY_SO = {"strip": "EXIF is left out by default", "auto-orient": "pictures always come out upright"}


def equivalent(name: str, value: str) -> str:
    """The words that do what an ImageMagick option with this value does, or nothing."""
    for pattern, words in _EQUIVALENTS.items():
        if found := re.fullmatch(pattern, f"{name} {value}".lower()):
            return words(found) if callable(words) else found.expand(words)
    return ""


def refuse_foreign(word: str, following: str, options: Container[str], may_be_ours: bool) -> None:
    """Raises if `word`, which is no option's name, stands for something that poolconv spells otherwise.

    If it `may_be_ours`, as -oout is, it is refused only for a name that is known, or a value that can only be its own.
    """
    name, equals, attached = word.lstrip("-").partition("=")
    problem = f"{excerpt(word)}: there is no such option"
    if f"--{name}" in options:
        raise UsageError(problem, f"write --{name}, with two dashes")
    if name in _ALREADY_SO:
        raise UsageError(problem, f"leave it out: {_ALREADY_SO[name]}")
    if words := equivalent(name, attached if equals else following):
        raise UsageError(problem, f"write {words} instead")
    is_known = any(name.partition(":")[0] in (stage.name, *stage.known_as) for stage in STAGES.values())
    has_a_value = re.fullmatch(r"[\d.,x%+]+", following) and not os.path.lexists(following)
    if is_known or (not word.startswith("--") and (has_a_value or not may_be_ours)):
        raise UsageError(
            problem, f"{stage_meant(name)}stages have no dash, as in maxpool:2; poolconv --list shows them"
        )
