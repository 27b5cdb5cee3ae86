"""The command on one input."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from functools import partial

from poolconv.cli.request import Request
from poolconv.cli.terminal import Progress, say
from poolconv.errors import UsageError
from poolconv.formats import EXTENSIONS, Note, format_for, save_grid
from poolconv.formats.opening import input_name
from poolconv.formats.outputs import Outputs
from poolconv.formats.registry import extension_of
from poolconv.formats.saving import check_options
from poolconv.model.frames import as_frames
from poolconv.planner import Inputs
from poolconv.runtime.files import check_apart, check_target, is_stream, streaming
from poolconv.runtime.threads import running
from poolconv.settings import Settings

_MOST_CELLS_ON_A_TERMINAL = 10_000
_INSIST = "write a file with -o FILE, or insist with -o -"


def print_result(text: str) -> None:
    with suppress(BrokenPipeError), streaming("-") as stream:
        stream.write(f"{text}\n".encode())


def run_single(request: Request, path: str) -> None:
    reports = request.explain or request.stability
    sheet = None if request.explain else request.sheet
    target = "-" if request.explain else request.output or "-"
    extension = None if reports or (sheet and not (request.output or request.to)) else _extension(request, target)
    outputs = Outputs(request.overwrite, request.protected([path]))
    _check_targets(outputs, target if reports or extension else None, sheet)
    notes: list[Note] = []
    progress = Progress("rows", request.quiet or (target == "-" and not sheet and os.isatty(1)))
    # The outputs get their names only once the inputs have closed, and so are known not to have changed.
    with outputs, closing(progress), running(request.jobs, progress.show), request.job.open(path) as source:
        # A reader that closes a pipe has had enough of that one output, and the others are still due.
        if sheet:
            with suppress(BrokenPipeError):
                _draw_sheet(request, source, outputs, sheet, os.path.basename(input_name(path)))
        with suppress(BrokenPipeError):
            if reports:
                with outputs.writing(target) as file:
                    file.write(f"{_report(request, source, target)}\n".encode())
            if extension:
                notes = _save(request, source, outputs, target, extension)
    for note in () if request.quiet else dict.fromkeys(notes):
        say(f"{input_name(path) if target == '-' or note.kind == 'assumed' else target}: {note.text}")


def _check_targets(outputs: Outputs, target: str | None, sheet: str | None) -> None:
    if sheet:
        if not EXTENSIONS[format_for(sheet, None)].depths:
            raise UsageError(f"--sheet {sheet}: a contact sheet is a picture", "name it sheet.png")
        check_apart({"--sheet": sheet, "the result": target})
    for name in filter(None, (target, sheet)):
        check_target(name, outputs.overwrite, outputs.inputs)


def _draw_sheet(request: Request, source: Inputs, outputs: Outputs, sheet: str, name: str) -> None:
    from poolconv.report.sheet import contact_sheet

    save = partial(save_grid, settings=Settings(compression=6))
    outputs.write_grid(contact_sheet(source, request.job, name), sheet, format_for(sheet, None), save)


def _report(request: Request, source: Inputs, target: str) -> str:
    from poolconv.report.explain import explanation
    from poolconv.report.stability import stability_report

    as_json = (request.to or extension_of(target)) == "json"
    return (explanation if request.explain else stability_report)(source, request.job, as_json)


def _save(request: Request, source: Inputs, outputs: Outputs, target: str, extension: str) -> list[Note]:
    result = request.job.result(source)
    cells = sum(spec.cells for spec in as_frames(result.frames).specs)
    if request.output is None and cells > _MOST_CELLS_ON_A_TERMINAL and os.isatty(1):
        raise UsageError(f"the result has {cells:,} cells, too many for a terminal", _INSIST)
    return outputs.write_grid(result, target, extension, request.job.save)


def _extension(request: Request, target: str) -> str:
    unnamed = is_stream(target) and extension_of(target) not in EXTENSIONS
    extension = request.to or ("dat" if unnamed else format_for(target, None))
    check_options(extension, request.job.settings)
    if request.output is None and not EXTENSIONS[extension].is_text and os.isatty(1):
        raise UsageError(f"{extension} is binary, and standard output is a terminal", _INSIST)
    return extension
