"""The command on a folder or several inputs."""

from __future__ import annotations

import os
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from poolconv.batch.folder import Folder
from poolconv.batch.gathered import Lines, Nowhere
from poolconv.batch.inputs import Input, Scan, listed_paths
from poolconv.batch.references import References
from poolconv.batch.run import Batch, Destination
from poolconv.batch.suffixes import without_results
from poolconv.batch.work import Outcome
from poolconv.cli.request import Request
from poolconv.cli.tally import Tally
from poolconv.cli.terminal import say
from poolconv.errors import DataError, UsageError, counted
from poolconv.formats.registry import EXTENSIONS, GZIP, WRITABLE, extension_of, format_for
from poolconv.formats.saving import check_options
from poolconv.formats.sidecars.names import surveyed
from poolconv.runtime.files import check_apart, check_target, is_stream, writing

if TYPE_CHECKING:
    from poolconv.batch.stack import Stack


def run_many(request: Request) -> int:
    if request.compare == "-":
        raise UsageError("standard input can be the reference of one input only", "give --compare a file")
    if request.suffix and not request.given & {"output", "stack"}:
        request = request._replace(output=_folder_of(request.inputs))
    output = (request.output or "-") if request.writes_result else None
    check_apart({"--report": request.report, "the printed report": request.findings, "the results": output})
    stack = _stack(request) if request.stack else None
    destination = stack or _destination(request)
    items, passed = _find_inputs(request)
    with surveyed(item.path for item in items):
        tally = _run(request, destination, items)
    if stack:
        tally.stacked(stack.path, stack.extension, stack.notes)
    tally.name_idle_options()
    tally.summarise(passed)
    return int(tally.statuses["failed"] + tally.differing > 0)


def _folder_of(inputs: list[str]) -> str:
    """Where results go beside their inputs."""
    folders = [path if os.path.isdir(path) else os.path.dirname(path) or os.curdir for path in inputs]
    if len(set(map(os.path.realpath, set(folders)))) != 1:
        raise UsageError(
            "without -o, --suffix needs inputs that are named in one folder", "give the folder with -o DIR"
        )
    return os.path.join(folders[0], "")


def _find_inputs(request: Request) -> tuple[list[Input], str]:
    """The inputs, and a phrase for what was passed over."""
    scan = Scan(request.recursive, request.glob, request.output)
    paths = request.inputs + (listed_paths(request.files_from) if request.files_from else [])
    items = scan.find_as_given(paths) if "stack" in request.given else scan.find(paths)
    if request.suffix and request.output:
        found, items = len(items), without_results(items, request.output, request.suffix)
        if found > len(items):
            scan.passed_over["from an earlier run"] = found - len(items)
    passed = ", ".join(
        f"{count:,} {kind}" for kind, count in sorted(scan.passed_over.items(), key=lambda each: (-each[1], each[0]))
    )
    passed = passed and f"passed over {passed}"
    if not items:
        raise DataError("there are no files to process", passed and f"{passed}; --glob PATTERN picks other files")
    return items, passed


def _run(request: Request, destination: Destination, items: list[Input]) -> Tally:
    references = References(request.compare) if request.compare else None
    _check_targets(request, destination, items, references)
    tally = Tally(request, len(items))
    batch = Batch(
        request.job,
        items,
        destination,
        request.jobs,
        request.scheduler,
        request.report,
        request.overwrite,
        request.inspection,
        references,
    )
    printing = writing(request.findings, request.overwrite) if request.findings else nullcontext()
    try:
        with closing(tally.progress), printing as findings:

            def tell(status: str, outcome: Outcome) -> None:
                if findings and outcome.finding.text:
                    tally.progress.close()
                    findings.write(outcome.finding.text.encode())
                    findings.flush()
                tally.count(status, outcome)

            batch.run(tell)
    except KeyboardInterrupt:
        tally.summarise("interrupted; --resume goes on from here" if isinstance(destination, Folder) else "interrupted")
        raise
    except BrokenPipeError:
        left = counted(len(items) - tally.statuses.total(), "input")
        tally.summarise(f"the reader closed the pipe, with {left} left")
        raise
    if isinstance(destination, Folder) and destination.skipped_of_earlier_versions and not request.quiet:
        say(
            f"an earlier version of poolconv made {counted(destination.skipped_of_earlier_versions, 'skipped file')}",
            "this one may write them differently; -f without --resume makes them again",
        )
    return tally


def _destination(request: Request) -> Destination:
    output = request.output or "-"
    if request.resume and is_stream(output):
        raise UsageError("--resume needs an output folder", "give one with -o DIR")
    if request.resume and request.compare:
        raise UsageError("--compare does not go with --resume, which would leave the skipped inputs unchecked")
    if not request.writes_result:
        return Nowhere()
    if is_stream(output):
        if request.to != "json":
            raise UsageError(
                "there are several inputs, and one standard output", "use -o DIR, --to json or --stack -o FILE.npy"
            )
        return Lines(output)
    if extension_of(output) in WRITABLE and not os.path.isdir(output):
        raise UsageError(
            f"-o {output} names one file, but there may be several results",
            "give a folder, as in -o out/, with --to for the format; --stack gathers results in one file",
        )
    if request.to:
        check_options(request.to, request.job.settings)
    return Folder(output, request.to, request.job, request.overwrite, request.resume, request.suffix or "")


def _stack(request: Request) -> Stack:
    from poolconv.batch.stack import Stack

    if request.resume:
        raise UsageError("--resume needs an output folder", "give one with -o DIR, and leave out --stack")
    output = request.output or "-"
    extension = (request.to or "csv") if is_stream(output) else format_for(output, request.to)
    format = EXTENSIONS[extension]
    floods = not format.is_text and request.output is None and os.isatty(1)
    if format.name not in Stack.FORMATS or extension.endswith(GZIP) or floods:
        raise UsageError(
            f"--stack writes a file of one of these types: {', '.join(Stack.FORMATS)}", "for example -o features.npy"
        )
    check_options(extension, request.job.settings)
    return Stack(output, extension, request.overwrite, request.job.settings)


def _check_targets(
    request: Request, destination: Destination, items: list[Input], references: References | None
) -> None:
    compared = [references.of(item.relative) for item in items] if references else []
    protected = request.protected([*(item.path for item in items), *compared])
    replace_report = request.overwrite
    if isinstance(destination, Folder):
        destination.check(items, protected, request.report)
        replace_report = destination.may_replace(request.report or "")
    elif request.writes_result:
        check_target(request.output or "-", request.overwrite, protected)
    if request.findings:
        check_target(request.findings, request.overwrite, protected)
    if request.report:
        check_target(request.report, replace_report, protected)
