"""Options that had no effect. Each that may have none is listed with what it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator

from poolconv.cli.request import Request
from poolconv.errors import listed
from poolconv.formats.registry import EXTENSIONS, GZIP, Fact
from poolconv.records import NamedTuple


class _Run(NamedTuple):
    request: Request
    read: Collection[str]  # the extensions of the formats that were read
    written: Collection[str]

    def reads(self, *names: str) -> bool:
        return any(EXTENSIONS[extension].name in names for extension in self.read)

    def writes(self, *names: str) -> bool:
        return any(EXTENSIONS[extension].name in names for extension in self.written)

    @property
    def reads_text(self) -> bool:
        return any(EXTENSIONS[each].is_text for each in self.read) or bool(self.request.job.kernel_paths)

    @property
    def reports_json(self) -> bool:
        return bool(self.request.inspection and self.request.inspection.as_json)


class _Need(NamedTuple):
    options: str
    is_met: Callable[[_Run], object]
    reason: str


def _rounds(run: _Run) -> bool:
    inspection = run.request.inspection
    return any(EXTENSIONS[each].is_text for each in run.written) or bool(inspection and inspection.stats)


def _has_levels(run: _Run) -> bool:
    return run.request.job.settings.depth != "float" and any("8" in EXTENSIONS[each].depths for each in run.written)


def _has_array(run: _Run) -> object:
    return run.reads("npy") or run.reads_text or run.writes("npy", "json") or run.request.stack or run.request.compare


def _writes_a_file(run: _Run) -> object:
    request = run.request
    targets = (request.output, request.findings, request.sheet, request.report)
    return any(target not in (None, "-") for target in targets) or (request.suffix and request.writes_result)


_NEEDS = (
    _Need(
        "output sheet stats show compare tolerance stability report stack resume scheduler",
        lambda run: not run.request.explain,
        "--explain computes nothing",
    ),
    _Need("to depth range quality compression keep_metadata bare", lambda run: run.written, "no result is written"),
    _Need("decimals", _rounds, "only text is rounded; 'calc:round(x)' and cast round values"),
    _Need("bare", lambda run: run.writes("dat", "txt", "csv", "tsv"), "only a text grid has that line"),
    _Need("range", _has_levels, "only a picture of whole numbers has a range; clip and normalize change values"),
    _Need("quality", lambda run: run.writes("jpeg", "webp", "avif"), "only JPEG, WebP and AVIF have a quality"),
    _Need(
        "compression",
        lambda run: run.writes("png", "tiff") or any(each.endswith(GZIP) for each in run.written),
        "only PNG, TIFF and .gz have a zlib level",
    ),
    _Need(
        "keep_metadata",
        lambda run: any(Fact.EXIF in EXTENSIONS[each].holds for each in run.written),
        "the output holds no EXIF",
    ),
    _Need("overwrite", _writes_a_file, "no file is written"),
    _Need("missing", lambda run: run.request.job.calls, "there is no stage"),
    _Need("read decimal_comma skip_rows skip_cols shape", lambda run: run.reads_text, "no text grid is read"),
    _Need("layout", lambda run: _has_array(run) or run.reports_json, "no array is read or written"),
    _Need("palette", lambda run: run.reads("png", "gif", "tiff", "bmp"), "no format that has palettes is read"),
    _Need(
        "recursive glob",
        lambda run: run.request.files_from or any(map(os.path.isdir, run.request.inputs)),
        "no folder is read",
    ),
    _Need("suffix", lambda run: run.request.is_batch and run.written and not run.request.stack, "no folder is written"),
)


def idle_options(request: Request, read: Collection[str], written: Collection[str]) -> Iterator[str]:
    """A line for each reason."""
    run = _Run(request, read, written)
    left = set(request.given) - ({"to"} if run.reports_json else set())
    by_reason: dict[str, list[str]] = {}
    for need in _NEEDS:
        options = [name for name in need.options.split() if name in left]
        if options and not need.is_met(run):
            left.difference_update(options)
            by_reason.setdefault(need.reason, []).extend(f"--{name.replace('_', '-')}" for name in options)
    for reason, options in by_reason.items():
        yield f"{listed(options)} {'have' if options[1:] else 'has'} no effect here, since {reason}"
