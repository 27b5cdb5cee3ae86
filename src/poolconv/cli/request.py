"""A command, parsed and checked: what it runs, and where results and reports go."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any

from poolconv.cli.terminal import screen
from poolconv.cli.words import sort_words
from poolconv.errors import UsageError
from poolconv.formats.registry import EXTENSIONS, extension_of, format_named
from poolconv.formats.sidecars.names import sidecars_of
from poolconv.job import Job
from poolconv.pipeline import parse, words_in_file
from poolconv.records import NamedTuple
from poolconv.report.inspection import Inspection
from poolconv.runtime.files import Identity, identity, is_stream
from poolconv.settings import Settings
from poolconv.value_kinds import number

_TOLERANCE = number("a number from 0 up", lambda value: 0 <= value < math.inf)
_NEVER_EMPTY = ("output", "sheet", "report", "files_from", "scheduler", "compare", "suffix")
_JSON = ("json", "jsonl")


class Request(NamedTuple):
    job: Job
    inputs: list[str]
    several: bool  # the inputs are a folder or a list
    given: frozenset[str]  # the options that were typed
    inspection: Inspection | None
    findings: str | None  # where the inspection's text goes
    writes_result: bool
    output: str | None
    to: str | None
    pipeline: tuple[str, ...]
    overwrite: bool
    quiet: bool
    jobs: int | None
    explain: bool
    stability: bool
    sheet: str | None
    compare: str | None
    recursive: bool
    glob: tuple[str, ...]
    files_from: str | None
    suffix: str | None
    resume: bool
    report: str | None
    stack: bool
    scheduler: str | None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Request:
        settings = Settings.checked(**{name: options[name] for name in Settings._fields})
        _check(options)
        given = frozenset(name for name, value in options.items() if value or value == "")
        inputs, words = sort_words(options["words"])
        stored = [word for path in options["pipeline"] for word in words_in_file(path)]
        job = Job(parse(stored + [(word, "") for word in words]), settings)
        several = len(inputs) > 1 or "files_from" in given or any(map(os.path.isdir, inputs))
        options = options | {"job": job, "inputs": inputs, "several": several, "given": given}
        options["to"] = None if options["to"] is None else format_named(options["to"])
        options |= _routes(options)
        return cls(*(options[name] for name in cls._fields))

    @property
    def is_batch(self) -> bool:
        """Whether even a single file is treated as one of a folder."""
        if self.several or self.stack or self.resume or self.report or self.scheduler:
            return True
        output = self.output or ""
        return _is_folder(output) or bool(self.suffix and not extension_of(output) and not is_stream(output))

    def protected(self, inputs: Iterable[str]) -> set[Identity | None]:
        """Every file that the command reads."""
        grids = [*inputs, *self.job.kernel_paths, *self.job.operand_paths, *filter(None, [self.compare])]
        paths = [*grids, *(sidecar for path in grids for sidecar in sidecars_of(path)), *self.pipeline, self.files_from]
        return {identity(0 if path == "-" else path) for path in paths if path}


def _check(options: dict[str, Any]) -> None:
    for name in _NEVER_EMPTY:
        if options[name] == "":
            raise UsageError(f"--{name.replace('_', '-')} is empty")
    if options["tolerance"] is not None and not options["compare"]:
        raise UsageError("--tolerance needs a reference", "give one with --compare FILE")
    if any(separator in (options["suffix"] or "") for separator in ("/", os.sep)):
        raise UsageError("--suffix is part of a file's name, and cannot name a folder", "give the folder with -o")
    if options["compare"] not in (None, "-") and not os.path.exists(options["compare"]):
        raise UsageError(f"--compare {options['compare']}: there is no such file")


def _is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or (output != "-" and os.path.isdir(output))


def _routes(options: dict[str, Any]) -> dict[str, Any]:
    """A report takes the result's place, unless -o names something that only a result can be."""
    output, to = options["output"], options["to"]
    extension = extension_of(output or "")
    if options["explain"]:
        plan = Inspection(explain=True, as_json=to == "json", titled=options["several"])
        unwanted = dict.fromkeys(("sheet", "compare", "report", "scheduler", "stack", "resume"))
        return unwanted | {"inspection": plan, "findings": "-", "writes_result": False}
    in_words = options["stability"] or options["stats"] or options["compare"]
    if not (in_words or options["show"]):
        return {"inspection": None, "findings": None, "writes_result": bool(output or to or not options["sheet"])}
    inspection = Inspection(
        stability=options["stability"],
        stats=options["stats"],
        tolerance=_TOLERANCE.read(options["tolerance"] or 0, "--tolerance"),
        screen=screen() if options["show"] else None,
        as_json=bool(in_words) and to == "json",
    )
    if not output or options["stack"] or _is_folder(output):
        takes_report = False
    else:
        names_no_format = extension not in EXTENSIONS and not options["several"] and to in (None, "json")
        takes_report = in_words and (is_stream(output) or extension in ("txt", *_JSON) or names_no_format)
    if takes_report:
        inspection = inspection._replace(as_json=(to or extension) in _JSON)
        return {"inspection": inspection, "findings": output, "writes_result": False, "output": None}
    if in_words and to == "json" and (extension in EXTENSIONS or not output):
        to = None  # it is the report's format
    writes_result = bool(output or options["stack"] or options["suffix"])
    return {"inspection": inspection, "findings": "-", "writes_result": writes_result, "to": to}
