"""The command on one input."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from functools import partial

from poolconv.cli.idle import idle_options
from poolconv.cli.request import Request
from poolconv.cli.terminal import Progress, say, screen
from poolconv.errors import UsageError
from poolconv.formats.opening import input_name
from poolconv.formats.outputs import Outputs
from poolconv.formats.registry import EXTENSIONS, extension_of, format_for
from poolconv.formats.saving import Note, check_options, save_grid
from poolconv.model.frames import as_frames
from poolconv.model.grid import Grid
from poolconv.planner import Inputs
from poolconv.report.inspection import Finding, Inspection, formats_read
from poolconv.runtime.files import check_apart, check_target, is_stream, streaming
from poolconv.runtime.threads import running
from poolconv.settings import Settings

_MOST_CELLS_ON_A_TERMINAL = 10_000
_INSIST = "write a file with -o FILE, or insist with -o -"


def print_result(text: str) -> None:
    with suppress(BrokenPipeError), streaming("-") as stream:
        stream.write(f"{text}\n".encode())


def run_single(request: Request, path: str) -> int:
    job, name, inspection = request.job, input_name(path), request.inspection
    target = request.output or "-"
    extension = _extension(request, target) if request.writes_result else None
    reference = _reference(request, path)
    outputs = Outputs(request.overwrite, request.protected([path, reference or path]))
    _check_targets(request, outputs, target if extension else None)
    notes: list[Note] = []
    finding, too_large = Finding(), False
    progress = Progress("rows", request.quiet or (bool(extension) and target == "-" and os.isatty(1)))
    # The outputs get their names only once the inputs have closed, and so are known not to have changed.
    with outputs, closing(progress), running(request.jobs, progress.show), job.open(path) as source:
        result = job.result(source)
        if extension and request.output is None and _floods_the_terminal(result):
            inspection, extension, too_large = Inspection(screen=screen()), None, True
        # A reader that closes a pipe has had enough of that one output, and the others are still due.
        if request.sheet:
            with suppress(BrokenPipeError):
                _draw_sheet(request, source, outputs, request.sheet, os.path.basename(name))
        if extension:
            with suppress(BrokenPipeError):
                notes = outputs.write_grid(result, target, extension, job.save)
        if inspection:
            finding = inspection.run(job, source, result, name, reference)
            progress.close()
            with suppress(BrokenPipeError), outputs.writing(request.findings or "-") as file:
                file.write(finding.text.encode())
    if not request.quiet:
        for note in dict.fromkeys([*notes, *finding.notes]):
            say(f"{name if target == '-' or note.kind in ('assumed', 'reference') else target}: {note.text}")
        if too_large:
            say("too many cells to print; -o FILE writes them, and -o - prints them")
        else:
            for line in idle_options(request, formats_read(source), [extension] if extension else []):
                say(line)
    return int(finding.differs)


def _reference(request: Request, path: str) -> str | None:
    if request.compare == path == "-":
        raise UsageError("standard input cannot be both the input and the reference")
    if not (request.compare and os.path.isdir(request.compare)):
        return request.compare
    if path == "-":
        raise UsageError(f"standard input has no name to look for in {request.compare}", "give --compare a file")
    from poolconv.batch.references import References

    return References(request.compare).of(os.path.basename(path))


def _floods_the_terminal(result: Grid) -> bool:
    return os.isatty(1) and sum(spec.cells for spec in as_frames(result.frames).specs) > _MOST_CELLS_ON_A_TERMINAL


def _check_targets(request: Request, outputs: Outputs, target: str | None) -> None:
    sheet = request.sheet
    if sheet and not EXTENSIONS[format_for(sheet, None)].depths:
        raise UsageError(f"--sheet {sheet}: a contact sheet is a picture", "name it sheet.png")
    if sheet or request.findings:
        check_apart({"--sheet": sheet, "the report": request.findings, "the result": target})
    for name in filter(None, (target, sheet, request.findings)):
        check_target(name, outputs.overwrite, outputs.inputs)


def _draw_sheet(request: Request, source: Inputs, outputs: Outputs, sheet: str, name: str) -> None:
    from poolconv.report.sheet import contact_sheet

    save = partial(save_grid, settings=Settings(compression=6))
    outputs.write_grid(contact_sheet(source, request.job, name), sheet, format_for(sheet, None), save)


def _extension(request: Request, target: str) -> str:
    unnamed = is_stream(target) and extension_of(target) not in EXTENSIONS
    extension = request.to or ("dat" if unnamed else format_for(target, None))
    check_options(extension, request.job.settings)
    if request.output is None and not EXTENSIONS[extension].is_text and os.isatty(1):
        raise UsageError(f"{extension} is binary, and standard output is a terminal", _INSIST)
    return extension
