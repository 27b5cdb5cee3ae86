"""From stage words to a plan: the lazy grid after each stage, with every shape checked and nothing computed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from poolconv.engine.graph import Context
from poolconv.engine.steps.accumulate import Projection
from poolconv.engine.steps.intake import interpreted
from poolconv.errors import MisfitError, UsageError, accessing, blame, excerpt
from poolconv.model.grid import Frame, Grid
from poolconv.model.metadata import NoData
from poolconv.settings import Settings
from poolconv.stages import Call, parse_word

MAX_STAGES = 256
_LONGEST_FILE = 1 << 24
_STREAM_GROWTH = 16  # a streamed frame may be of any size, but may not grow without bound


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


def parse(words: Sequence[tuple[str, str]]) -> tuple[Call, ...]:
    if len(words) > MAX_STAGES:
        raise UsageError(f"there are {len(words)} stages, over the limit of {MAX_STAGES}")
    calls = []
    for number, (word, folder) in enumerate(words, 1):
        with blame(_label(number, word)):
            calls.append(parse_word(word, folder))
    return tuple(calls)


def plan(
    source: Grid, calls: Iterable[Call], settings: Settings, after: Callable[[Grid], Grid] = lambda grid: grid
) -> Iterator[Grid]:
    """The input as the stages see it, then the result of each stage. `after` may stand in for each in turn."""
    limit = settings.max_cells
    passing = max(limit, _STREAM_GROWTH * max(frame.spec.cells for frame in source.frames)) if source.streams else limit
    context = Context("the input", settings.missing, limit, passing)
    declared = None if source.meta.nodata.applied else source.meta.nodata.value
    nodata = [value for value in (declared, settings.nodata) if value is not None and value == value]
    intake = interpreted(nodata, settings.white, settings.alpha == "last")
    meta = source.meta._replace(nodata=NoData(nodata[-1] if nodata else source.meta.nodata.value, applied=True))
    grid = after(_with_frames(source._replace(meta=meta), [intake(frame, context) for frame in source.frames]))
    yield grid
    resizer = ""
    for number, call in enumerate(calls, 1):
        label, size = _label(number, call.word), grid.frames[0].spec.shape[:2]
        try:
            with blame(label):
                frames = _apply(call, grid, context._replace(stage=label), settings.alpha == "data")
        except MisfitError as error:
            error.hint = (f"{resizer} made it that size; " if resizer else "") + error.hint
            raise
        resizer = resizer if frames[0].spec.shape[:2] == size else label
        grid = after(_with_frames(grid, frames))
        yield grid


def _apply(call: Call, grid: Grid, context: Context, alpha_is_data: bool) -> list[Frame]:
    frames = [_with_alpha(frame, False) for frame in grid.frames] if alpha_is_data else grid.frames
    step = call.step()
    if isinstance(step, Projection):
        results = [step.of(grid._replace(frames=frames), context)]
    else:
        results = [step(frame, context) for frame in frames]
    if not alpha_is_data:
        return results
    # The stage saw an ordinary channel. If that is still there, it is stored as alpha again.
    pairs = zip(grid.frames, results, strict=False)
    return [_with_alpha(new, old.spec.alpha and new.spec.channels == old.spec.channels) for old, new in pairs]


def _with_frames(grid: Grid, frames: list[Frame]) -> Grid:
    return grid._replace(frames=frames, largest=max(grid.largest, *(frame.spec.cells for frame in frames)))


def _with_alpha(frame: Frame, alpha: bool) -> Frame:
    return frame._replace(spec=frame.spec._replace(alpha=alpha))


def _label(number: int, word: str) -> str:
    return f"stage {number} ({excerpt(word)})"
