"""The command on a folder or several inputs."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import closing

from poolconv.batch.folder import Folder
from poolconv.batch.inputs import Input, Scan, listed_paths
from poolconv.batch.run import Batch, Destination
from poolconv.batch.work import Outcome
from poolconv.cli.request import Request
from poolconv.cli.terminal import Progress, complain, say
from poolconv.errors import DataError, UsageError, counted
from poolconv.formats import format_for
from poolconv.formats.registry import WRITABLE, extension_of
from poolconv.formats.saving import check_options
from poolconv.formats.sidecars.names import surveyed
from poolconv.runtime.files import check_apart, check_target, is_stream

_RANGE_ADVICE = {
    "clipped": "values were clipped in {files}; --range LO,HI gives all files one scale that holds them",
    "stretched": "values were stretched in {files}, each by its own range; --range LO,HI gives all files one scale",
}


def find_inputs(request: Request) -> tuple[list[Input], str]:
    """The inputs, and a phrase for what was passed over."""
    scan = Scan(request.recursive, request.glob, request.output)
    items = scan.find(request.inputs + (listed_paths(request.files_from) if request.files_from else []))
    passed = ", ".join(f"{count:,} {kind}" for kind, count in scan.passed_over.most_common())
    passed = passed and f"passed over {passed}"
    if not items:
        raise DataError("there are no files to process", passed and f"{passed}; --glob PATTERN picks other files")
    return items, passed


def run_many(request: Request) -> int:
    destination = _destination(request)
    items, passed = find_inputs(request)
    with surveyed(item.path for item in items):
        return _run(request, destination, items, passed)


def _run(request: Request, destination: Destination, items: list[Input], passed: str) -> int:
    _check_targets(request, destination, items)
    tally = _Tally(len(items), request.quiet)
    batch = Batch(request.job, items, destination, request.jobs, request.scheduler, request.report, request.overwrite)
    try:
        with closing(tally.progress):
            batch.run(tally.count)
    except KeyboardInterrupt:
        tally.summarise("interrupted; --resume goes on from here" if isinstance(destination, Folder) else "interrupted")
        raise
    except BrokenPipeError:
        tally.summarise(
            f"the reader closed the pipe, with {counted(len(items) - tally.statuses.total(), 'input')} left"
        )
        raise
    if isinstance(destination, Folder) and destination.skipped_of_earlier_versions and not request.quiet:
        say(
            f"an earlier version of poolconv made {counted(destination.skipped_of_earlier_versions, 'skipped file')}",
            "this one may write them differently; -f without --resume makes them again",
        )
    tally.summarise(passed)
    return int(tally.statuses["failed"] > 0)


def _destination(request: Request) -> Destination:
    output, settings = request.output or "-", request.job.settings
    streamed = is_stream(output)
    if request.resume and (request.stack or streamed):
        raise UsageError("--resume needs an output folder", "give one with -o DIR")
    if request.report:
        check_apart({"--report": request.report, "the results": output})
    if request.stack or streamed:
        from poolconv.batch.gathered import Lines, Stack

        if not request.stack:
            if request.to != "json":
                raise UsageError(
                    "there are several inputs, and one standard output", "use -o DIR, --to json or --stack -o FILE.npy"
                )
            return Lines(output)
        extension = (request.to or "csv") if streamed else format_for(output, request.to)
        if extension not in Stack.EXTENSIONS or (extension == "npy" and request.output is None and os.isatty(1)):
            raise UsageError(
                f"--stack writes a file of one of these types: {', '.join(Stack.EXTENSIONS)}",
                "for example -o features.npy",
            )
        check_options(extension, settings)
        return Stack(output, extension, request.overwrite, settings.decimals)
    if extension_of(output) in WRITABLE and not os.path.isdir(output):
        raise UsageError(
            f"-o {output} names one file, but there may be several results",
            "give a folder, as in -o out/, with --to for the format; --stack gathers results in one file",
        )
    if request.to:
        check_options(request.to, settings)
    return Folder(output, request.to, request.job, request.overwrite, request.resume)


def _check_targets(request: Request, destination: Destination, items: list[Input]) -> None:
    protected = request.protected(item.path for item in items)
    replace_report = request.overwrite
    if isinstance(destination, Folder):
        destination.check(items, protected, request.report)
        replace_report = destination.may_replace(request.report or "")
    else:
        check_target(request.output or "-", request.overwrite, protected)
    if request.report:
        check_target(request.report, replace_report, protected)


class _Tally:
    def __init__(self, total: int, quiet: bool) -> None:
        self.total, self.quiet = total, quiet
        self.progress = Progress("files", quiet)
        self.statuses: Counter[str] = Counter()
        self.noted: Counter[str] = Counter()  # files, by kind of note
        self.examples: dict[str, str] = {}

    def count(self, status: str, outcome: Outcome) -> None:
        self.statuses[status] += 1
        if outcome.error:
            self.progress.close()
            complain(outcome.error)
        else:
            for kind, text in dict(outcome.notes).items():
                self.noted[kind] += 1
                self.examples.setdefault(kind, f"{outcome.task.source}: {text}")
        skipped = self.statuses["skipped"]  # they take no time, and would flatter the rate
        self.progress.show(self.statuses.total() - skipped, self.total - skipped)

    def summarise(self, remark: str) -> None:
        if self.quiet:
            return
        for kind, count in self.noted.items():
            if kind in _RANGE_ADVICE:
                say(_RANGE_ADVICE[kind].format(files=counted(count, "file")))
            else:
                others = f" (and likewise {counted(count - 1, 'other file')})" if count > 1 else ""
                say(self.examples[kind] + others)
        counts = [f"{self.statuses[status]:,} {status}" for status in ("done", "skipped", "failed")]
        summary = ", ".join([*counts, f"{self.noted['clipped']:,} clipped"])
        say(f"{summary}; {remark}" if remark else summary)
